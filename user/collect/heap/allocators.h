/* The functions that allocate and free, by name. */
#pragma once

#include "allocator_site.h"
#include "binary/binary.h"

/* NULL if the symbol is no allocator. The fields hold argument positions, from 0, not registers. */
const struct allocator_arguments *allocator_named(const char *symbol);

/* Whether the file holds an allocator, unlike libstdc++, whose operator new only calls one. */
bool defines_malloc(struct binary *binary);
