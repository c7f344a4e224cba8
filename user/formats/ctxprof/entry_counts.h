/*
 * Builds a contextual profile from the binary alone: the call trees, with only an entry count for
 * each function.
 */
#pragma once

#include "formats/ctxprof/forest.h"

/* Each of `path_rules` is "OLD=NEW", for the start of a source's path. It may be NULL. */
void forest_add_entry_counts(struct forest *forest, const struct activations *activations,
			     char *const *path_rules);
