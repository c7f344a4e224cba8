/* Who started whom. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

/*
 * Of pid_t: all that descend from any of `ancestors`, parents before children. Left out are
 * `ancestors` themselves, and bpfprof with its starters.
 */
GArray *family_descendants(GArray *ancestors);

/* A set of pids: bpfprof, its parent, and the launchers above that, such as sudo and a shell. */
GHashTable *family_self_and_starters(void);
