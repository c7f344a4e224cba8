/* Finding the part of a file that holds an address. */
#pragma once

#include "base/array.h"

/* A loaded part of the file, or a section of code. */
struct extent {
	uint64_t address, size, offset;
	bool is_executable;
};

/* The extent that covers the address, or NULL. The array is sorted. */
const struct extent *extent_at(GArray *extents, uint64_t address);
