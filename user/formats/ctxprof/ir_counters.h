/*
 * Builds a contextual profile that clang can compile with: it has the counters and call sites of
 * the IR.
 */
#pragma once

#include "formats/ctxprof/forest.h"

bool forest_add_ir_counters(struct forest *forest, const struct activations *activations,
			    const char *map_directory, GError **error);
