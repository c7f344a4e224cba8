/* The references between the functions of a binary, from one pass over all its code. */
#pragma once

#include "binary/binary.h"
#include "binary/instruction.h"
#include "binary/reference.h"

/* The binary keeps the result. In a stripped file, this can reveal more cold parts. */
const struct references *binary_references(struct binary *binary);

/* The references that lead into the function. */
const struct reference *references_into(struct binary *binary, const struct function *function,
					size_t *count);

/* The function that a cold part was split off. Any other function is its own. */
const struct function *binary_parent_function(struct binary *binary, const struct function *part);
