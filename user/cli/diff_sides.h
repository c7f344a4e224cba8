/* The two profiles that `diff` compares: files, folders, or builds or periods of a store. */
#pragma once

#include "cli/inputs.h"

/* `operands` end with NULL. On success the caller owns both profiles, the earlier side first. */
bool diff_sides_read(char **operands, const input_options *options, struct profile *sides[2],
		     GError **error);
