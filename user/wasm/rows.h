#pragma once

#include "profile/profile.h"

/*
 * Adds the modules of these spaces (struct space) to a sorted profile of one capture, and moves
 * their samples and calls over from its generated code. Sort the profile again afterwards.
 */
void wasm_add_rows(struct profile *profile, GPtrArray *spaces);
