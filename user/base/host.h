/* What bpfprof can see of the host when it runs in a container itself. */
#pragma once

#include <stdbool.h>

/* A container that shares the host's pids finds the host's files here, and needs no mount. */
#define HOST_ROOT "/proc/1/root"

/* By the signs that runtimes and its own image leave. */
bool bpfprof_is_in_container(void);

/* Whether it is in the machine's first namespace of this kind: "pid", "user" or "cgroup". */
bool host_shares_namespace(const char *kind);

/*
 * Kubernetes gives a container a cgroup namespace of its own, in which the paths of all other
 * groups are cut short. This takes on the view of process 1, and stays in the same group. Without
 * the privilege, nothing changes. Call it before starting threads that read cgroups.
 */
void host_share_cgroup_view(void);
