/*
 * `return new char[n];` compiles to a jump, which leaves no frame on the stack. But that function
 * is the one that allocates, and clang needs it for its hint, so it is recovered from the code.
 */
#pragma once

#include "collect/core/recording.h"

#define MOST_TAIL_CALLS 4

struct tail_calls {
	uint64_t count;
	uint64_t addresses[MOST_TAIL_CALLS]; /* Outermost first. */
};

/*
 * The jumps that lead from the call ending at `last_byte` to an allocator. It is empty unless there
 * is exactly one such path.
 */
struct tail_calls tail_calls_to_allocator(const struct member *member, uint64_t space,
					  uint64_t last_byte);
