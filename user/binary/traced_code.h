/*
 * What the instructions themselves say about code without unwind tables, such as all of musl. They
 * are followed from each known function, and from there into code that has no symbols either.
 * Functions whose tables leave out their epilogues are followed too.
 */
#pragma once

#include "binary/binary.h"
#include "unwinding.h"

struct traced_rule {
	uint64_t address, end;
	struct frame_rule rule;
};

/* Of struct traced_rule, by address. The binary keeps them. */
GArray *binary_traced_rules(struct binary *binary);

/*
 * Of struct function, by address: code that is called but is none of binary_functions(). Each takes
 * all the room up to the next, so it may end in other functions or in data.
 */
GArray *binary_traced_functions(struct binary *binary);

/* One of either kind that covers the address, or NULL. */
const struct function *binary_any_function_at(struct binary *binary, uint64_t address);
