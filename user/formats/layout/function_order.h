/* An order of functions in which the hot ones are together, and callers are near their callees. */
#pragma once

#include "flow/flow.h"

struct function_order;

struct function_order *function_order_new(struct flow *flow);
void function_order_free(struct function_order *order);
DEFINE_OWNED(function_order, function_order_free)

/* Counts `part` as code of `whole`. Call it before any counts are added. */
void function_order_join(struct function_order *order, const struct function *part,
			 const struct function *whole);

/* Adds a function that ran, and all that it calls. */
void function_order_add(struct function_order *order, const struct function_flow *counts);

/* Gives the size of a function whose cold blocks are to be split off. */
void function_order_resize(struct function_order *order, const struct function *function,
			   uint64_t size);

/* Of const struct function. It has no PLT stubs. The caller frees the array. */
GPtrArray *function_order_finish(struct function_order *order);
