#include "target/family.h"

#include "target/launcher.h"
#include "target/process.h"

struct birth {
	uint64_t parent;
	pid_t child;
};

GHashTable *family_self_and_starters(void)
{
	GHashTable *pids = g_hash_table_new(NULL, NULL);

	g_hash_table_add(pids, GINT_TO_POINTER(getpid()));
	for (pid_t pid = getppid(); pid; pid = process_parent(pid)) {
		g_autofree char *executable = process_executable(pid);

		if (pid == getppid() || is_launcher(executable))
			g_hash_table_add(pids, GINT_TO_POINTER(pid));
	}
	return pids;
}

/*
 * Returns a struct birth for every process, sorted by parent. It reads all of /proc, because not
 * every kernel has /proc/PID/task/TID/children.
 */
static GArray *read_births(void)
{
	g_autoptr(GArray) all = process_list();
	GArray *births = array_new(struct birth);

	array_for_each(const pid_t, pid, all) {
		const struct birth birth = {process_parent(*pid), *pid};

		g_array_append_val(births, birth);
	}
	g_array_sort(births, compare_leading_keys);
	return births;
}

GArray *family_descendants(GArray *ancestors)
{
	g_autoptr(GArray) births = read_births();
	g_autoptr(GArray) queue = g_array_copy(ancestors);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) ours = family_self_and_starters();
	GArray *descendants = array_new(pid_t);

	array_for_each(const pid_t, pid, ancestors)
		g_hash_table_add(seen, GINT_TO_POINTER(*pid));
	for (size_t next = 0; next < queue->len; next++) {
		uint64_t parent = g_array_index(queue, pid_t, next);

		for (size_t i = array_rank(births, parent - 1), end = array_rank(births, parent);
		     i < end; i++) {
			pid_t child = g_array_index(births, struct birth, i).child;

			if (!g_hash_table_add(seen, GINT_TO_POINTER(child)))
				continue;
			g_array_append_val(queue, child);
			if (!g_hash_table_contains(ours, GINT_TO_POINTER(child)))
				g_array_append_val(descendants, child);
		}
	}
	return descendants;
}
