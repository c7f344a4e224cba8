/* The parts of a code section that belong to no function's code: data, and veneers. */
#pragma once

#include "binary/file.h"

/* Whether a symbol with this name marks data, code or a veneer, and so names no function. */
bool binary_is_mark(const struct binary *binary, const char *name);

/* The end of the data that covers the address, by ARM's mapping symbols; or 0 if it is not data. */
uint64_t binary_data_end(struct binary *binary, uint64_t address);

/*
 * A linker puts a veneer between a branch and a target that is out of the branch's reach. For an
 * address in a veneer, this gives the final target. Any other address stays as it is.
 */
uint64_t binary_skip_veneers(struct binary *binary, uint64_t address);
