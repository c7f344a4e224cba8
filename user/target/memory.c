#include "target/memory.h"

#include "target/cgroup.h"

#define UNLIMITED UINT64_MAX
#define KIB 1024

/* The files of a cgroup that hold a limit and its use, and the line of memory.stat for cache. */
static const struct limit {
	const char *most, *used, *cache;
} limits[] = {
	{"memory.max", "memory.current", "inactive_file "},
	{"memory.high", "memory.current", "inactive_file "},
	{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
	{"memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes", "total_inactive_file "},
};

static char *read_text(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

/* The number on the line that starts with `key`. `otherwise` if there is none, as with "max". */
static uint64_t read_number(const char *folder, const char *name, const char *key,
			    uint64_t otherwise)
{
	g_autofree char *text = read_text(folder, name);

	for (char *rest = text, *line, *end; (line = strsep(&rest, "\n"));) {
		if (!g_str_has_prefix(line, key))
			continue;

		uint64_t number = g_ascii_strtoull(line + strlen(key), &end, 10);
		return end == line + strlen(key) ? otherwise : number;
	}
	return otherwise;
}

static uint64_t spare_in_group(const char *folder)
{
	uint64_t spare = UNLIMITED;

	for (const struct limit *limit = limits; limit < limits + G_N_ELEMENTS(limits); limit++) {
		uint64_t most = read_number(folder, limit->most, "", UNLIMITED);

		if (most == UNLIMITED)
			continue;

		uint64_t used =
			saturating_subtract(read_number(folder, limit->used, "", 0),
					    read_number(folder, "memory.stat", limit->cache, 0));
		spare = MIN(spare, saturating_subtract(most, used));
	}
	return spare;
}

static uint64_t spare_in_mount(const char *root, const struct cgroup_mount *mount,
			       const char *group)
{
	g_autofree char *below = g_strdup(path_below(group, mount->root));
	uint64_t spare = UNLIMITED;

	/* The kernel shows a group outside our cgroup namespace as "/../name". */
	if (!below || path_below(below, "/.."))
		return spare;
	for (char *end = strchr(below, '\0'); end; end = strrchr(below, '/')) {
		*end = '\0';

		g_autofree char *folder = g_strconcat(root, mount->folder, below, NULL);
		uint64_t here = spare_in_group(folder);
		spare = MIN(spare, here);
	}
	return spare;
}

/*
 * Looks through the mounts of another process: `viewer` is its folder in /proc, and `root` its "/".
 */
static uint64_t spare_as_seen_by(const char *viewer, const char *root, GArray *memberships)
{
	g_autofree char *mountinfo = read_text(viewer, "mountinfo");
	g_autoptr(GArray) mounts = cgroup_mounts_parse(mountinfo);
	uint64_t spare = UNLIMITED;

	array_for_each(const struct cgroup_mount, mount, mounts) {
		if (!cgroup_mount_shows(mount, CGROUP_V2) && !cgroup_mount_shows(mount, "memory"))
			continue;
		array_for_each(const struct cgroup_membership, membership, memberships) {
			uint64_t here = cgroup_mount_shows(mount, membership->hierarchy)
						? spare_in_mount(root, mount, membership->path)
						: UNLIMITED;

			spare = MIN(spare, here);
		}
	}
	return spare;
}

uint64_t process_spare_memory_in(const char *proc, pid_t pid)
{
	g_autofree char *name = g_strdup_printf("%d/cgroup", pid);
	g_autofree char *cgroups = read_text(proc, name);
	g_autoptr(GArray) memberships = cgroup_memberships_parse(cgroups);
	g_autofree char *self = g_build_filename(proc, "self", NULL);
	g_autofree char *init = g_build_filename(proc, "1", NULL);
	g_autofree char *init_root = g_build_filename(init, "root", NULL);
	uint64_t available = read_number(proc, "meminfo", "MemAvailable:", UNLIMITED);
	uint64_t spare = available < UNLIMITED / KIB ? available * KIB : UNLIMITED;
	uint64_t by_own_mounts = spare_as_seen_by(self, "", memberships);
	/* In a container our own mounts show only our own cgroup, so the host's are tried too. */
	uint64_t by_hosts_mounts = spare_as_seen_by(init, init_root, memberships);

	return MIN(spare, MIN(by_own_mounts, by_hosts_mounts));
}

uint64_t process_spare_memory(pid_t pid)
{
	return process_spare_memory_in("/proc", pid);
}
