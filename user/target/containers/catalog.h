/*
 * The containers that the runtimes last listed. A runtime can hang, so new lists are fetched on
 * another thread. There is one catalog, for the main thread.
 */
#pragma once

#include "base/error.h"
#include "target/containers/container.h"

/* Waits for the first lists. Fails if no runtime answers, though later ones are still asked. */
bool catalog_open(GError **error);

/*
 * The container of a process with these cgroups' paths, or NULL. It lasts until the next call. If
 * there is none but a list to come may have it, `is_undecided` is set: ask again in a second.
 */
const struct container *catalog_find(GPtrArray *cgroups, bool *is_undecided);
