#include "base/host.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* The kernel fixes these inode numbers, as PROC_*_INIT_INO. */
static const struct {
	const char *kind;
	ino_t inode;
} first_namespaces[] = {{"user", 0xEFFFFFFD}, {"pid", 0xEFFFFFFC}, {"cgroup", 0xEFFFFFFB}};

bool bpfprof_is_in_container(void)
{
	return g_getenv("container") || g_getenv("KUBERNETES_SERVICE_HOST") ||
	       access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0;
}

bool host_shares_namespace(const char *kind)
{
	g_autofree char *path = g_strconcat("/proc/self/ns/", kind, NULL);
	struct stat status;

	/*
	 * The file is missing if the kernel has no such namespaces, and then everything shares one.
	 */
	if (stat(path, &status) != 0)
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(first_namespaces); i++) {
		if (strcmp(first_namespaces[i].kind, kind) == 0)
			return status.st_ino == first_namespaces[i].inode;
	}
	return false;
}

void host_share_cgroup_view(void)
{
	owned_fd namespace = host_shares_namespace("cgroup")
				     ? -1
				     : open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);

	if (namespace >= 0)
		(void)setns(namespace, CLONE_NEWCGROUP);
}
