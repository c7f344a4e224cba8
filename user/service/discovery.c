#include "service/discovery.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-login.h>

#include "target/process.h"

#define LONGEST_GAP_IN_SCANS 32
#define UNIFIED_CGROUP "0::"

struct known_process {
	unsigned age; /* In scans. */
	bool is_taken;
};

struct discovery {
	GHashTable *known; /* Of struct known_process, by pid. */
	unsigned scans_until_listing;
	pid_t last_pid, pid_before; /* The newest at the last scan, and at the one before. */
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
	discovery->scans_until_listing = 0;
}

void discovery_forget(struct discovery *discovery, pid_t pid)
{
	struct known_process *process = g_hash_table_lookup(discovery->known, GINT_TO_POINTER(pid));

	if (process)
		*process = (struct known_process){0};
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

static bool is_known(const struct discovery *discovery, pid_t pid)
{
	return g_hash_table_contains(discovery->known, GINT_TO_POINTER(pid));
}

static void add_process(struct discovery *discovery, pid_t pid)
{
	if (!is_known(discovery, pid) && pid != getpid())
		g_hash_table_insert(discovery->known, GINT_TO_POINTER(pid),
				    g_new0(struct known_process, 1));
}

/*
 * Listing /proc would be most of the daemon's work, so where it is quicker, the pids that the
 * kernel has handed out are tried instead. Each is tried twice, as its process may not have been
 * ready.
 */
static void add_new_processes(struct discovery *discovery)
{
	pid_t first = discovery->pid_before, last = process_newest_pid();

	discovery->pid_before = discovery->last_pid ?: last;
	discovery->last_pid = last;
	if (discovery->scans_until_listing-- > 0 && first > 0 && first <= last &&
	    last - first <= (pid_t)g_hash_table_size(discovery->known)) {
		for (pid_t pid = first + 1; pid <= last; pid++) {
			if (!is_known(discovery, pid) && process_exists(pid))
				add_process(discovery, pid);
		}
		return;
	}

	g_autoptr(GArray) pids = process_list();
	array_for_each(pid_t, pid, pids)
		add_process(discovery, *pid);
	discovery->scans_until_listing = LONGEST_GAP_IN_SCANS;
}

static bool is_due(pid_t pid, unsigned age)
{
	bool is_power_of_two = (age & (age - 1)) == 0;

	return age <= LONGEST_GAP_IN_SCANS ? is_power_of_two
					   : (age + pid) % LONGEST_GAP_IN_SCANS == 0;
}

void discovery_scan(struct discovery *discovery, const struct config *config,
		    discovery_handler *handle, void *data)
{
	g_autoptr(GPtrArray) real_globs = g_ptr_array_new_with_free_func(g_free);
	GHashTableIter iterator;
	void *key, *value;

	g_ptr_array_set_size(real_globs, config->targets->len);
	add_new_processes(discovery);
	g_hash_table_iter_init(&iterator, discovery->known);
	while (g_hash_table_iter_next(&iterator, &key, &value)) {
		struct known_process *process = value;
		pid_t pid = GPOINTER_TO_INT(key);

		if (process->is_taken || !is_due(pid, process->age++))
			continue;
		if (!process_exists(pid)) {
			g_hash_table_iter_remove(&iterator);
		} else {
			unsigned target = find_target(config->targets, real_globs, pid);

			/* The handler may already have had it forgotten. */
			process->is_taken = target < config->targets->len &&
					    handle(data, pid, target) && process->age > 0;
		}
	}
}
