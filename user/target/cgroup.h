/* Control groups of both versions: where they are mounted, and which ones hold a process. */
#pragma once

#include "base/array.h"

/* A hierarchy is named by one of its controllers, as in "memory" or "name=systemd", or by this. */
#define CGROUP_V2 ""

struct cgroup_mount {
	char *folder;
	char *root; /* The cgroup that is at the top of this mount. */
	/* Its mount options, which name its controllers. For version 2, only CGROUP_V2. */
	GStrv controllers;
};

/* Of struct cgroup_mount, from the text of /proc/self/mountinfo, which may be NULL. */
GArray *cgroup_mounts_parse(const char *mountinfo);

/* One line of /proc/PID/cgroup. */
struct cgroup_membership {
	char *hierarchy;
	char *path;
};

/* Of struct cgroup_membership, from the text of that file, which may be NULL. */
GArray *cgroup_memberships_parse(const char *text);

bool cgroup_mount_shows(const struct cgroup_mount *mount, const char *hierarchy);

/* What follows `top` in a path at or below it: "" or "/rest". NULL for any other path. */
const char *path_below(const char *path, const char *top);
