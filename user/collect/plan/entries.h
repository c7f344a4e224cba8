/* Chooses the probes that count a function's entries and its tail jumps. */
#pragma once

#include "collect/plan/sites.h"

void plan_entry_alone(struct plan *plan, struct planned_function *planned);
void plan_entry_and_jumps(struct plan *plan, struct planned_function *planned,
			  const struct cfg *cfg);
void plan_tail_jumps(struct plan *plan, const struct cfg *cfg, bool only_to_planned);
