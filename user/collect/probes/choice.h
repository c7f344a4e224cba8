/* Which files and functions --module and --only choose. */
#pragma once

#include "collect/core/options.h"
#include "target/mappings.h"

bool is_chosen_module(const struct recording_options *options, const struct mapping *mapping);

/* One byte for each of binary_functions(): 1 if it is chosen and has an entry to probe. */
uint8_t *chosen_functions(const struct recording_options *options, struct binary *binary);
