/*
 * Finds the code between an exclusive load and its store, such as ldxr and stxr. Any trap there
 * makes the store fail, so with a probe the program would try again for ever.
 */
#pragma once

#include "binary/instruction.h"

/* The first call for a binary scans all its code, but keeps little of that in memory. */
bool binary_is_in_exclusive_sequence(struct binary *binary, uint64_t address);
