/* Finds the descendants and ancestors of processes. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

/*
 * Returns the pid_t of all descendants of `ancestors`, parents before children. It leaves out
 * `ancestors` themselves, bpfprof, and the processes that started bpfprof.
 */
GArray *family_descendants(GArray *ancestors);

/* A set of pids: bpfprof, its parent, and the launchers above that, such as sudo and a shell. */
GHashTable *family_self_and_starters(void);
