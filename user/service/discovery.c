#include "service/discovery.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-login.h>

#include "target/process.h"

#define LONGEST_GAP_IN_SCANS 32
#define DELETED_SUFFIX " (deleted)"
#define UNIFIED_CGROUP "0::"

struct known_process {
	uint64_t pid; /* First, for compare_leading_keys(). */
	unsigned age; /* In scans. */
};

struct discovery {
	GArray *known; /* Of struct known_process, by pid. */
};

/* Each is read when a target first asks for it, and is "" if there is none. */
struct process_facts {
	pid_t pid;
	char *unit, *cgroup, *executable;
};

struct discovery *discovery_new(void)
{
	struct discovery *discovery = g_new(struct discovery, 1);

	discovery->known = array_new(struct known_process);
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	g_array_unref(discovery->known);
	g_free(discovery);
}

void discovery_reset(struct discovery *discovery)
{
	g_array_set_size(discovery->known, 0);
}

static char *read_unit(pid_t pid)
{
	char *unit = NULL;

	return sd_pid_get_unit(pid, &unit) >= 0 ? unit : g_strdup("");
}

static char *read_cgroup(pid_t pid)
{
	g_autofree char *content = process_file(pid, "cgroup");

	for (char *rest = content, *line; (line = strsep(&rest, "\n"));) {
		if (g_str_has_prefix(line, UNIFIED_CGROUP))
			return g_strdup(line + strlen(UNIFIED_CGROUP));
	}
	return g_strdup("");
}

static char *read_executable(pid_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	char *path = g_file_read_link(link, NULL) ?: g_strdup("");

	if (g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
	return path;
}

static const char *fact(char **known, char *(*read_fact)(pid_t), pid_t pid)
{
	if (!*known)
		*known = read_fact(pid);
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

static bool target_matches(const struct target_config *target, char **real_glob,
			   struct process_facts *facts)
{
	pid_t pid = facts->pid;

	if (target->unit && !glob_matches(target->unit, fact(&facts->unit, read_unit, pid), 0))
		return false;
	if (target->cgroup &&
	    !glob_matches(strcmp(target->cgroup, "/") ? target->cgroup : "/*",
			  fact(&facts->cgroup, read_cgroup, pid), FNM_PATHNAME | FNM_LEADING_DIR))
		return false;
	return !target->executable ||
	       executable_matches(target->executable, real_glob,
				  fact(&facts->executable, read_executable, pid));
}

static const struct target_config *find_target(const struct config *config, GPtrArray *real_globs,
					       pid_t pid)
{
	const struct target_config *found = NULL;
	struct process_facts facts = {.pid = pid};

	for (unsigned i = 0; i < config->targets->len && !found; i++) {
		if (target_matches(config->targets->pdata[i], (char **)&real_globs->pdata[i],
				   &facts))
			found = config->targets->pdata[i];
	}
	g_free(facts.unit);
	g_free(facts.cgroup);
	g_free(facts.executable);
	return found;
}

static unsigned age_of(const struct discovery *discovery, pid_t pid)
{
	size_t rank = array_rank(discovery->known, pid);
	const struct known_process *known =
		rank ? &g_array_index(discovery->known, struct known_process, rank - 1) : NULL;

	return known && known->pid == (uint64_t)pid ? known->age + 1 : 0;
}

static bool is_due(const struct known_process *process)
{
	bool is_power_of_two = (process->age & (process->age - 1)) == 0;

	return process->age < LONGEST_GAP_IN_SCANS
		       ? is_power_of_two
		       : (process->age + process->pid) % LONGEST_GAP_IN_SCANS == 0;
}

void discovery_scan(struct discovery *discovery, const struct config *config,
		    discovery_handler *handle, void *data)
{
	g_autoptr(GPtrArray) real_globs = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) pids = process_list();
	GArray *known = array_new(struct known_process);
	pid_t own_pid = getpid();

	g_ptr_array_set_size(real_globs, config->targets->len);
	array_for_each(pid_t, pid, pids) {
		struct known_process process = {.pid = *pid, .age = age_of(discovery, *pid)};
		const struct target_config *target = is_due(&process) && *pid != own_pid
							     ? find_target(config, real_globs, *pid)
							     : NULL;

		if (target)
			handle(data, *pid, target);
		g_array_append_val(known, process);
	}
	g_array_sort(known, compare_leading_keys);
	g_array_unref(discovery->known);
	discovery->known = known;
}
