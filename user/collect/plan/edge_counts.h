/* Works out the counts of a function's blocks, edges and calls from the hits on its probes. */
#pragma once

#include "collect/plan/sites.h"

/* Returns whether the counts are known. */
bool solve_edges(const struct solution *solution, struct planned_function *planned);

/* For a function that has probes for its edges. */
struct network *planned_network(const struct plan *plan, const struct planned_function *planned);

/* Sets the count of every arc. Returns why that cannot be done, or NULL. */
const char *count_arcs(const struct solution *solution, struct network *network);

/* Of struct counted_run: the code that ran, by the counts of the arcs. */
GArray *counted_runs(const struct network *network, uint32_t module);
