#include "target/containers/catalog.h"

#include <sys/stat.h>

#include "base/log.h"
#include "target/containers/runtime.h"

#define SHORTEST_GAP_US (G_TIME_SPAN_SECOND / 2)
#define LONGEST_GAP_US G_TIME_SPAN_MINUTE
#define MOST_UNLISTED 16384
#define USER_MANAGER "/user@"

/* A runtime lists a container as running only a moment after its process has started. */
#define LISTINGS_TO_DECIDE 2

/* A cgroup that is named like a container's, but that no runtime has listed yet. */
struct unlisted_cgroup {
	int64_t first_seen_us;
	unsigned listings_before;
};

static struct {
	GArray *runtimes;
	GHashTable *unlisted; /* By their keys. */
	GAsyncQueue *answers;
	unsigned listings_begun, listings_done;
	int64_t last_begun_us;
} catalog;

static void *list_in_background(void *answers)
{
	g_async_queue_push(answers, runtimes_ask());
	return NULL;
}

static void begin_listing(int64_t gap_us)
{
	int64_t now_us = g_get_monotonic_time();

	if (catalog.listings_begun > catalog.listings_done ||
	    now_us - catalog.last_begun_us < gap_us)
		return;
	catalog.listings_begun++;
	catalog.last_begun_us = now_us;
	g_thread_unref(g_thread_new("bpfprof-list", list_in_background, catalog.answers));
}

static const struct runtime *known_runtime(const char *socket)
{
	array_for_each(const struct runtime, runtime, catalog.runtimes) {
		if (strcmp(runtime->socket, socket) == 0)
			return runtime;
	}
	return NULL;
}

/*
 * Containers keep running while their runtime restarts, so a runtime that does not answer keeps its
 * last list.
 */
static void end_listing(GArray *runtimes)
{
	array_for_each(struct runtime, runtime, runtimes) {
		const struct runtime *before = known_runtime(runtime->socket);

		if (runtime->error && !(before && before->error))
			log_warning("%s", runtime->error->message);
		if (!runtime->error && before && before->error)
			log_info("%s answers now", runtime->socket);
		if (runtime->error && before) {
			g_hash_table_unref(runtime->containers);
			runtime->containers = g_hash_table_ref(before->containers);
		}
	}
	g_array_unref(catalog.runtimes);
	catalog.runtimes = runtimes;
	catalog.listings_done++;
}

bool catalog_open(GError **error)
{
	const GError *first = NULL;
	bool has_answer = false;

	if (catalog.runtimes)
		return true;
	catalog.runtimes = runtimes_ask();
	catalog.unlisted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	catalog.answers = g_async_queue_new();
	catalog.last_begun_us = g_get_monotonic_time();
	array_for_each(const struct runtime, runtime, catalog.runtimes)
		has_answer |= !runtime->error;
	array_for_each(const struct runtime, runtime, catalog.runtimes) {
		if (runtime->error && (has_answer || first))
			log_warning("%s", runtime->error->message);
		first = first ?: runtime->error;
	}
	return has_answer || fail(error, "%s", first ? first->message : NO_RUNTIME);
}

/*
 * Asks for new lists for an unlisted cgroup, at growing intervals. Returns whether it is still
 * worth waiting for them.
 */
static bool await_listing(const char *key)
{
	struct unlisted_cgroup *cgroup = g_hash_table_lookup(catalog.unlisted, key);
	int64_t now_us = g_get_monotonic_time();

	if (!cgroup) {
		if (g_hash_table_size(catalog.unlisted) == MOST_UNLISTED)
			g_hash_table_remove_all(catalog.unlisted);
		cgroup = g_new(struct unlisted_cgroup, 1);
		*cgroup = (struct unlisted_cgroup){now_us, catalog.listings_begun};
		g_hash_table_insert(catalog.unlisted, g_strdup(key), cgroup);
	}

	bool is_undecided = catalog.listings_done < cgroup->listings_before + LISTINGS_TO_DECIDE;
	begin_listing(is_undecided ? SHORTEST_GAP_US
				   : CLAMP((now_us - cgroup->first_seen_us) / 2, SHORTEST_GAP_US,
					   LONGEST_GAP_US));
	return is_undecided;
}

static bool has_runtime_of(uid_t user)
{
	struct stat status;

	array_for_each(const struct runtime, runtime, catalog.runtimes) {
		if (stat(runtime->socket, &status) == 0 && status.st_uid == user)
			return true;
	}
	return false;
}

/*
 * Cuts the path at user@UID.service. Below that, the user can name a cgroup after any container,
 * and so could pass for it.
 */
static char *trusted_part(const char *cgroup)
{
	const char *manager = strstr(cgroup, USER_MANAGER);

	return manager && !has_runtime_of(strtoul(manager + strlen(USER_MANAGER), NULL, 10))
		       ? g_strndup(cgroup, manager - cgroup)
		       : g_strdup(cgroup);
}

const struct container *catalog_find(GPtrArray *cgroups, bool *is_undecided)
{
	g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
	GArray *answer = g_async_queue_try_pop(catalog.answers);

	if (answer)
		end_listing(answer);
	pointers_for_each(const char, cgroup, cgroups) {
		g_autofree char *trusted = trusted_part(cgroup);

		container_keys_in(trusted, keys);
	}
	/* The outermost key wins, since a container can name the cgroups inside it as it likes. */
	pointers_for_each(const char, key, keys) {
		array_for_each(const struct runtime, runtime, catalog.runtimes) {
			const struct container *found =
				g_hash_table_lookup(runtime->containers, key);

			if (found) {
				begin_listing(LONGEST_GAP_US);
				return found;
			}
		}
	}
	if (keys->len > 0) {
		g_ptr_array_add(keys, NULL);

		g_autofree char *all = g_strjoinv(" ", (char **)keys->pdata);
		*is_undecided = await_listing(all);
	}
	return NULL;
}
