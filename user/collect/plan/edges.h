/* Chooses the probes from which the counts of all a function's edges can be worked out. */
#pragma once

#include "collect/plan/sites.h"

void plan_edges(struct plan *plan, struct planned_function *planned);

/* The last instruction of the segment that has a site, and how many of its arcs that measures. */
const struct instruction *segment_probe(const struct plan *plan, const struct segment *segment,
					uint32_t *measured);
