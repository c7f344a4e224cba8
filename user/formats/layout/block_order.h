/* Finds which of the compiler's blocks of a function are hot, and puts those in order. */
#pragma once

#include "flow/flow.h"
#include "formats/layout/block_map.h"

struct hot_blocks {
	GArray *ids; /* Of uint32_t, the entry first. The blocks that it lacks are cold. */
	uint64_t size;
};

/* `parts` are of struct function_flow: the function, and any parts that were split off it. */
struct hot_blocks order_hot_blocks(const struct flow *flow, const struct mapped_function *function,
				   GPtrArray *parts);
