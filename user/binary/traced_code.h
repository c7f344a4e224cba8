/*
 * Works out unwinding rules for code without unwind tables, such as all of musl, by following its
 * instructions: from each known function, and on into code that has no symbols either. The same is
 * done for functions whose tables leave out their epilogues.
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
 * Of struct function, by address: code that is called but is not in binary_functions(). Each is
 * taken to reach up to the next, so its end may cover other functions or data.
 */
GArray *binary_traced_functions(struct binary *binary);

/* The function, known or traced, that covers the address; or NULL. */
const struct function *binary_any_function_at(struct binary *binary, uint64_t address);
