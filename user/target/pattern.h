/* Names processes as operators do: by systemd unit, cgroup, container, executable or name. */
#pragma once

#include <sys/types.h>

#include "target/containers/filter.h"

#define PATTERN_UNDECIDED G_MAXUINT

/* A process matches if it fits each glob that is set. */
struct process_pattern {
	char *unit;
	char *cgroup;	   /* With all groups below it. */
	GStrv hierarchies; /* Where to look for that, as cgroup.h names them; NULL for all. */
	char *executable;
	char *name;	       /* The process's own, or the last part of its executable's path. */
	char *real_executable; /* With links followed; made when first needed. */
	struct container_filter containers; /* Needs catalog_open(). */
};

/* Of struct process_pattern. It owns their strings. */
GArray *patterns_new(void);

/*
 * Returns the index of the first pattern that matches, or their number if none does. Returns
 * PATTERN_UNDECIDED while that depends on a container that its runtime has not listed yet.
 */
unsigned patterns_find(GArray *patterns, pid_t pid);

bool pattern_matches(struct process_pattern *pattern, pid_t pid);

/* NULL if it is in none. The result lasts until the next call of any function here. */
const struct container *container_of_process(pid_t pid);

/* Takes a folder of a mounted hierarchy, or else a group's path within any hierarchy. */
struct process_pattern pattern_of_cgroup(const char *path);
