/* Where the probes go from which all of a function's edges follow. */
#pragma once

#include "collect/plan/sites.h"

void plan_edges(struct plan *plan, struct planned_function *planned);

/* The last instruction of the segment that has a site, and how many of its arcs that measures. */
const struct instruction *segment_probe(const struct plan *plan, const struct segment *segment,
					uint32_t *measured);
