/* The parts, named f.cold, that GCC splits off a function f. Only symbols tell whose they are. */
#pragma once

#include "binary/binary.h"

/* Of struct function: those that have such a part, be it empty. The caller frees the array. */
GPtrArray *binary_split_functions(struct binary *binary);

/* That is where GCC points the cases of a switch that cannot happen. */
bool binary_is_past_cold_part(struct binary *binary, const struct function *whole, uint64_t target);
