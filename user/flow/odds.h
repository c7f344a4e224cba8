/* Static branch probabilities: how likely each edge of a function is, without its own samples. */
#pragma once

#include "flow/flow.h"

/* A function's blocks in an order in which only the edges that close a loop lead backwards. */
struct block_order {
	uint32_t *blocks;
	uint32_t *ranks; /* Indexed by block. */
};

struct block_order *block_order_new(const struct cfg *cfg);
void block_order_free(struct block_order *order);
DEFINE_OWNED(block_order, block_order_free)

static inline bool closes_loop(const struct block_order *order, const struct edge *edge)
{
	return edge->to_block != NO_BLOCK &&
	       order->ranks[edge->to_block] <= order->ranks[edge->from_block];
}

/* Returns each edge's probability, given that its block ran. The caller frees the array. */
double *odds_of_edges(const struct flow *flow, const struct function_flow *counts,
		      const struct block_order *order);
