/* Finds where the value of a register comes from, by walking back through a function's code. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "machine/instruction.h"

struct a64_function {
	const struct machine_code *code;
	const struct instruction *instructions;
	uint32_t count;
	GArray *jumps; /* The direct ones, by target. The indirect ones have the target 0. */
	uint64_t
		budget; /* Of steps. It keeps the time of all searches in proportion to the code. */
};

/* It borrows both arguments. */
struct a64_function *a64_function_new(const struct machine_code *code, GArray *instructions);
void a64_function_free(struct a64_function *function);
DEFINE_OWNED(a64_function, a64_function_free)

/* The instruction that always runs just before `at`, as far as direct jumps tell; or NULL. */
const struct instruction *a64_only_predecessor(const struct a64_function *function,
					       const struct instruction *at);

/* The last instruction on the only way to `user` that writes the register; or NULL. */
const struct instruction *a64_writer(const struct a64_function *function,
				     const struct instruction *user, unsigned number);

/*
 * The address that the register holds before `user`. Use it only where a compiler has made sure
 * that every path gives the same one, as for a jump table: the nearest path decides.
 */
bool a64_constant_in(struct a64_function *function, const struct instruction *user, unsigned number,
		     uint64_t *value);
