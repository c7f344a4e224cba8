/* Carrying a function's counts over to its new build. */
#pragma once

#include "match/blocks.h"

/* Each array is indexed like the graph's. */
struct graph_counts {
	struct cfg *cfg;
	uint64_t *blocks, *edges;
	uint64_t *arrivals; /* By block: how often it was reached by no edge of the graph. */
};

/* All its counts start at 0. */
struct graph_counts *graph_counts_new(struct binary *binary, const struct function *function);
void graph_counts_free(struct graph_counts *counts);
DEFINE_OWNED(graph_counts, graph_counts_free)

/* Copies the counts of the blocks and edges that have partners. */
void counts_copy(const struct graph_counts *old, const struct block_match *match,
		 struct graph_counts *new);

/*
 * After counts_copy(), fills in the changed code with the flow that contradicts the copied counts
 * least. If `old` and `match` are NULL, the function is all new, and its arrivals are led through
 * it.
 */
void counts_complete(const struct graph_counts *old, const struct block_match *match,
		     struct graph_counts *new);
