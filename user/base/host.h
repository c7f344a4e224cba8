/* What bpfprof can see of the host when it runs in a container itself. */
#pragma once

#include <stdbool.h>

/* A container that shares the host's pids finds the host's files here, and needs no mount. */
#define HOST_ROOT "/proc/1/root"

/* It goes by the files and variables that container runtimes and bpfprof's own image leave. */
bool bpfprof_is_in_container(void);

/* Whether it is in the machine's first namespace of this kind: "pid", "user" or "cgroup". */
bool host_shares_namespace(const char *kind);

/*
 * Kubernetes gives a container its own cgroup namespace, which hides the paths of all other
 * cgroups. This joins the cgroup namespace of process 1, without leaving our own cgroup. Without
 * the privilege for that, it does nothing. Call it before starting threads that read cgroups.
 */
void host_share_cgroup_view(void);
