/*
 * `return new char[n];` compiles to a jump, which leaves no frame on the stack. That frame is the
 * very one that clang would hint, so it is found again in the code.
 */
#pragma once

#include "binary/binary.h"

#define MOST_TAIL_CALLS 4

/*
 * Fills in the jumps that lead to operator new from the direct call that covers `address`,
 * outermost first. Returns how many; 0 unless there is exactly one way.
 */
size_t tail_calls_to_new(struct binary *binary, uint64_t address, uint64_t jumps[MOST_TAIL_CALLS]);
