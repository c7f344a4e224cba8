/*
 * The parts, named f.cold, that GCC splits off a function f. Only their symbols tell which function
 * they belong to.
 */
#pragma once

#include "binary/binary.h"

/*
 * Of struct function: those that have such a part, even an empty one. The caller frees the array.
 */
GPtrArray *binary_split_functions(struct binary *binary);

/*
 * Whether `target` is just past the function's cold part. GCC points the unreachable cases of a
 * switch there.
 */
bool binary_is_past_cold_part(struct binary *binary, const struct function *whole, uint64_t target);
