/* The contextual profile that a compiler can use: with the counters and call sites of its IR. */
#pragma once

#include "formats/ctxprof/forest.h"

bool forest_add_ir_counters(struct forest *forest, const struct activations *activations,
			    const char *map_directory, GError **error);
