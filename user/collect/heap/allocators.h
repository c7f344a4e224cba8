/* The functions that allocate and free, by name. */
#pragma once

#include "allocator_site.h"
#include "binary/binary.h"

/* NULL if it is no such function. It gives the arguments' positions, from 0, in place of registers.
 */
const struct allocator_arguments *allocator_named(const char *symbol);

/* Whether the file holds an allocator, unlike libstdc++, whose operator new only calls one. */
bool defines_malloc(struct binary *binary);
