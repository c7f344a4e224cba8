#include "target/discovery.h"

#include "target/process.h"

#define LONGEST_GAP_IN_SCANS 32

struct known_process {
	unsigned age; /* How many scans have seen it. */
	bool is_taken;
};

struct discovery {
	GHashTable *known; /* Of struct known_process, by pid. */
	unsigned scans_until_listing;
	pid_t last_pid, pid_before; /* The newest pid at the last scan, and at the one before. */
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

void discovery_scan_for(struct discovery *discovery, GArray *patterns, discovery_handler *handle,
			void *data)
{
	GHashTableIter iterator;
	void *key, *value;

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
			unsigned pattern = patterns_find(patterns, pid);

			if (pattern == PATTERN_UNDECIDED)
				process->age = 0;
			/* The handler may call discovery_forget() on this very process. */
			process->is_taken = pattern < patterns->len && handle(data, pid, pattern) &&
					    process->age > 0;
		}
	}
}
