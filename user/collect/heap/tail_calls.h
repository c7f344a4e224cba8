/*
 * `return new char[n];` compiles to a jump, which leaves no frame on the stack. That frame is the
 * very one that allocates, and that clang would hint, so it is found again in the code.
 */
#pragma once

#include "collect/core/recording.h"

#define MOST_TAIL_CALLS 4

struct tail_calls {
	uint64_t count;
	uint64_t addresses[MOST_TAIL_CALLS]; /* Outermost first. */
};

/* The jumps from the call that ends at `last_byte` to an allocator, if there is just one way. */
struct tail_calls tail_calls_to_allocator(const struct member *member, uint64_t space,
					  uint64_t last_byte);
