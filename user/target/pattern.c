#include "target/pattern.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "target/cgroup.h"
#include "target/containers/catalog.h"
#include "target/process.h"
#include "target/unit.h"

#define USUAL_CGROUP_MOUNT "/sys/fs/cgroup"

/* Each is read when a pattern first asks for it. Text is "" if there is none. */
struct process_facts {
	pid_t pid;
	char *unit, *executable, *name, *whole_name;
	GArray *cgroups;
	const struct container *container;
	bool has_sought_container, is_undecided;
};

static void facts_clear(struct process_facts *facts)
{
	g_free(facts->unit);
	g_free(facts->executable);
	g_free(facts->name);
	g_free(facts->whole_name);
	g_clear_pointer(&facts->cgroups, g_array_unref);
}

static void pattern_clear(void *data)
{
	struct process_pattern *pattern = data;

	g_free(pattern->unit);
	g_free(pattern->cgroup);
	g_strfreev(pattern->hierarchies);
	g_free(pattern->executable);
	g_free(pattern->name);
	g_free(pattern->real_executable);
	filter_clear(&pattern->containers);
}

GArray *patterns_new(void)
{
	GArray *patterns = array_new(struct process_pattern);

	g_array_set_clear_func(patterns, pattern_clear);
	return patterns;
}

static const char *fact(char **known, char *(*read_fact)(pid_t), pid_t pid)
{
	if (!*known)
		*known = read_fact(pid) ?: g_strdup("");
	return *known;
}

/* systemd's names hold backslashes, so those escape nothing. */
static bool glob_matches(const char *glob, const char *text, int flags)
{
	return *text && fnmatch(glob, text, FNM_NOESCAPE | flags) == 0;
}

/*
 * The kernel shows real paths, while people name /bin/app or /srv/current/app. So the part of the
 * glob before any wildcard is also tried with its links followed.
 */
static char *follow_links(const char *glob)
{
	const char *wildcard = strpbrk(glob, "*?[");
	const char *rest = wildcard ? memrchr(glob, '/', wildcard - glob) : strchr(glob, '\0');
	g_autofree char *start = g_strndup(glob, rest - glob);
	g_autofree char *real = realpath(start, NULL);

	return g_strconcat(real ?: start, rest, NULL);
}

static bool executable_matches(const char *glob, char **real_glob, const char *path)
{
	if (glob_matches(glob, path, FNM_PATHNAME))
		return true;
	if (!*real_glob)
		*real_glob = follow_links(glob);
	return glob_matches(*real_glob, path, FNM_PATHNAME);
}

static GArray *cgroups_of(struct process_facts *facts)
{
	if (!facts->cgroups) {
		g_autofree char *text = process_file(facts->pid, "cgroup");

		facts->cgroups = cgroup_memberships_parse(text);
	}
	return facts->cgroups;
}

static const struct container *container_of(struct process_facts *facts)
{
	if (facts->has_sought_container)
		return facts->container;

	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	GArray *cgroups = cgroups_of(facts);
	array_for_each(const struct cgroup_membership, group, cgroups)
		g_ptr_array_add(paths, group->path);
	facts->has_sought_container = true;
	facts->container = catalog_find(paths, &facts->is_undecided);
	return facts->container;
}

const struct container *container_of_process(pid_t pid)
{
	__attribute__((cleanup(facts_clear))) struct process_facts facts = {.pid = pid};

	return container_of(&facts);
}

static bool cgroup_matches(const struct process_pattern *pattern, struct process_facts *facts)
{
	const char *glob = strcmp(pattern->cgroup, "/") ? pattern->cgroup : "/*";
	GArray *cgroups = cgroups_of(facts);

	array_for_each(const struct cgroup_membership, group, cgroups) {
		if ((!pattern->hierarchies ||
		     g_strv_contains((void *)pattern->hierarchies, group->hierarchy)) &&
		    glob_matches(glob, group->path, FNM_PATHNAME | FNM_LEADING_DIR))
			return true;
	}
	return false;
}

static bool name_matches(const char *glob, struct process_facts *facts)
{
	const char *slash = strrchr(fact(&facts->executable, process_executable, facts->pid), '/');

	return (slash && glob_matches(glob, slash + 1, 0)) ||
	       glob_matches(glob, fact(&facts->name, process_name, facts->pid), 0) ||
	       glob_matches(glob, fact(&facts->whole_name, process_whole_name, facts->pid), 0);
}

static bool fits(struct process_pattern *pattern, struct process_facts *facts)
{
	pid_t pid = facts->pid;

	return (!pattern->unit ||
		glob_matches(pattern->unit, fact(&facts->unit, unit_of_process, pid), 0)) &&
	       (!pattern->cgroup || cgroup_matches(pattern, facts)) &&
	       (!pattern->name || name_matches(pattern->name, facts)) &&
	       (!pattern->executable ||
		executable_matches(pattern->executable, &pattern->real_executable,
				   fact(&facts->executable, process_executable, pid))) &&
	       (!filter_is_set(&pattern->containers) ||
		(container_of(facts) && filter_matches(&pattern->containers, facts->container)));
}

unsigned patterns_find(GArray *patterns, pid_t pid)
{
	__attribute__((cleanup(facts_clear))) struct process_facts facts = {.pid = pid};
	unsigned i = 0;

	while (i < patterns->len && !facts.is_undecided &&
	       !fits(&g_array_index(patterns, struct process_pattern, i), &facts))
		i++;
	return facts.is_undecided ? PATTERN_UNDECIDED : i;
}

bool pattern_matches(struct process_pattern *pattern, pid_t pid)
{
	__attribute__((cleanup(facts_clear))) struct process_facts facts = {.pid = pid};

	return fits(pattern, &facts);
}

struct process_pattern pattern_of_cgroup(const char *path)
{
	g_autofree char *mountinfo = process_file(getpid(), "mountinfo");
	g_autoptr(GArray) mounts = cgroup_mounts_parse(mountinfo);
	g_autofree char *clean = g_canonicalize_filename(path, "/");
	/* /sys/fs/cgroup/cpu is often a link to cpu,cpuacct. */
	g_autofree char *real = follow_links(clean);

	array_for_each(const struct cgroup_mount, mount, mounts) {
		const char *below = path_below(real, mount->folder);

		if (below)
			return (struct process_pattern){
				.cgroup = g_build_filename(mount->root, below, NULL),
				.hierarchies = g_strdupv(mount->controllers),
			};
	}
	return (struct process_pattern){
		.cgroup =
			g_build_filename("/", path_below(clean, USUAL_CGROUP_MOUNT) ?: clean, NULL),
	};
}
