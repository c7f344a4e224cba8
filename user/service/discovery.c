#include "service/discovery.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-login.h>

#include "target/process.h"

#define LONGEST_GAP_IN_SCANS 32
#define UNIFIED_CGROUP "0::"

struct known_process {
	unsigned first_scan, last_scan;
};

struct discovery {
	GHashTable *known; /* Of struct known_process, by pid. */
	unsigned scan;
};

/* Each is read when a target first asks for it, and is "" if there is none. */
struct process_facts {
	pid_t pid;
	char *unit, *cgroup, *executable;
};

struct discovery *discovery_new(void)
{
	struct discovery *discovery = g_new0(struct discovery, 1);

	discovery->known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	g_hash_table_unref(discovery->known);
	g_free(discovery);
}

void discovery_reset(struct discovery *discovery)
{
	g_hash_table_remove_all(discovery->known);
}

void discovery_forget(struct discovery *discovery, pid_t pid)
{
	g_hash_table_remove(discovery->known, GINT_TO_POINTER(pid));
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
	return process_executable(pid) ?: g_strdup("");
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

/* The number of targets if none matches. */
static unsigned find_target(const GPtrArray *targets, GPtrArray *real_globs, pid_t pid)
{
	struct process_facts facts = {.pid = pid};
	unsigned i = 0;

	while (i < targets->len &&
	       !target_matches(targets->pdata[i], (char **)&real_globs->pdata[i], &facts))
		i++;
	g_free(facts.unit);
	g_free(facts.cgroup);
	g_free(facts.executable);
	return i;
}

/* Notes that the process is still there, and returns its age in scans. */
static unsigned see(struct discovery *discovery, pid_t pid)
{
	struct known_process *process = g_hash_table_lookup(discovery->known, GINT_TO_POINTER(pid));

	if (!process) {
		process = g_new(struct known_process, 1);
		process->first_scan = discovery->scan;
		g_hash_table_insert(discovery->known, GINT_TO_POINTER(pid), process);
	}
	process->last_scan = discovery->scan;
	return process->last_scan - process->first_scan;
}

static bool is_due(pid_t pid, unsigned age)
{
	bool is_power_of_two = (age & (age - 1)) == 0;

	return age <= LONGEST_GAP_IN_SCANS ? is_power_of_two
					   : (age + pid) % LONGEST_GAP_IN_SCANS == 0;
}

static gboolean is_gone(void *pid G_GNUC_UNUSED, void *process, void *discovery)
{
	return ((struct known_process *)process)->last_scan !=
	       ((struct discovery *)discovery)->scan;
}

void discovery_scan(struct discovery *discovery, const struct config *config,
		    discovery_handler *handle, void *data)
{
	g_autoptr(GPtrArray) real_globs = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) pids = process_list();
	pid_t own_pid = getpid();

	discovery->scan++;
	g_ptr_array_set_size(real_globs, config->targets->len);
	array_for_each(pid_t, pid, pids) {
		if (*pid == own_pid || !is_due(*pid, see(discovery, *pid)))
			continue;

		unsigned target = find_target(config->targets, real_globs, *pid);
		if (target < config->targets->len)
			handle(data, *pid, target);
	}
	g_hash_table_foreach_remove(discovery->known, is_gone, discovery);
}
