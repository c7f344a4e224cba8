#include "wasm/watcher.h"

#include "base/log.h"
#include "base/units.h"
#include "wasm/rows.h"
#include "wasm/space.h"

#define TICK_MS 40

/*
 * A process's modules vanish when it exits, so it is read again and again. Each reading is followed
 * by a rest of this many times its cost. The rest starts short, in case the process is short-lived.
 */
#define SHORTEST_REST 5
#define LONGEST_REST 400
#define REST_PER_SECOND 10

struct wasm_watcher {
	new_code_observer *observer;
	void *data;
	GPtrArray *spaces;
	struct wasm_files files;
	struct v8_version refused; /* The last unknown version that was seen, or zeros. */
	uint64_t started_ns, next_tables_ns, next_heap_ns;
	unsigned timer;
};

static bool find_v8(GArray *mappings, struct v8_version *version)
{
	array_for_each(const struct mapping, mapping, mappings) {
		if (mapping->image->binary && v8_version_of(mapping->image->binary, version))
			return true;
	}
	return false;
}

bool wasm_check_process(pid_t pid, GError **error)
{
	owned(image) generated = NULL;
	g_autoptr(GArray) mappings = mappings_read(pid, &generated);
	struct v8_version version;

	if (!mappings || !find_v8(mappings, &version))
		return fail(error, "process %d has no V8 in it; give --wasm the pid of node itself",
			    pid);
	return engine_of_v8(version, error);
}

static uint64_t end_of_rest(const struct wasm_watcher *watcher, uint64_t cpu_before_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t rest = (now_ns - watcher->started_ns) * REST_PER_SECOND / NS_PER_SECOND;

	return now_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) *
				CLAMP(rest, SHORTEST_REST, LONGEST_REST);
}

static void read_tables(struct wasm_watcher *watcher)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pointers_for_each(struct space, space, watcher->spaces) {
		if (space_read_tables(space))
			watcher->observer(watcher->data, space->pid);
	}
	watcher->next_tables_ns = end_of_rest(watcher, cpu_ns);
}

static void read_heaps(struct wasm_watcher *watcher)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pointers_for_each(struct space, space, watcher->spaces) {
		if (space->has_new_code)
			space_read_heap(space, &watcher->files);
	}
	watcher->next_heap_ns = end_of_rest(watcher, cpu_ns);
}

static gboolean on_tick(void *data)
{
	struct wasm_watcher *watcher = data;

	if (clock_ns(CLOCK_MONOTONIC) < watcher->next_tables_ns)
		return G_SOURCE_CONTINUE;
	read_tables(watcher);
	if (clock_ns(CLOCK_MONOTONIC) >= watcher->next_heap_ns)
		read_heaps(watcher);
	return G_SOURCE_CONTINUE;
}

struct wasm_watcher *wasm_watcher_new(new_code_observer *observer, void *data)
{
	struct wasm_watcher *watcher = g_new(struct wasm_watcher, 1);

	*watcher = (struct wasm_watcher){
		.observer = observer,
		.data = data,
		.spaces = g_ptr_array_new_with_free_func((GDestroyNotify)space_free),
		.files = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						(GDestroyNotify)wasm_module_free),
			  WASM_FILES_LIMIT},
		.timer = g_timeout_add(TICK_MS, on_tick, watcher),
	};
	return watcher;
}

void wasm_watcher_free(struct wasm_watcher *watcher)
{
	g_source_remove(watcher->timer);
	g_ptr_array_unref(watcher->spaces);
	g_hash_table_unref(watcher->files.by_id);
	g_free(watcher);
}

static struct space *add_space(struct wasm_watcher *watcher, pid_t pid, GArray *mappings)
{
	g_autoptr(GError) error = NULL;
	struct v8_version version;

	if (!find_v8(mappings, &version))
		return NULL;

	const struct engine *engine = engine_of_v8(version, &error);
	if (!engine) {
		if (memcmp(&version, &watcher->refused, sizeof(version)) != 0)
			log_warning("leaving out the WebAssembly of process %d: %s", pid,
				    error->message);
		watcher->refused = version;
		return NULL;
	}

	struct space *space = space_new(pid, engine);
	if (watcher->spaces->len == 0)
		watcher->started_ns = clock_ns(CLOCK_MONOTONIC);
	g_ptr_array_add(watcher->spaces, space);
	return space;
}

void wasm_watcher_see(struct wasm_watcher *watcher, pid_t pid, GArray *mappings,
		      struct image *generated)
{
	struct space *space = NULL;

	pointers_for_each(struct space, known, watcher->spaces) {
		if (known->pid == pid && space_is_alive(known))
			space = known;
	}
	space = space ?: add_space(watcher, pid, mappings);
	if (space && generated && !space->generated)
		space->generated = image_ref(generated);
}

void wasm_watcher_update(struct wasm_watcher *watcher)
{
	read_tables(watcher);
	read_heaps(watcher);
}

void wasm_watcher_take(struct wasm_watcher *watcher, struct profile *profile)
{
	wasm_add_rows(profile, watcher->spaces);
	if (watcher->refused.major)
		table_add(&profile->wasm_loads,
			  &(struct wasm_load){.v8_major = watcher->refused.major,
					      .v8_minor = watcher->refused.minor,
					      .copies = 1});
	profile->losses[LOSS_WASM_PROCESS] += watcher->refused.major != 0;
	pointers_for_each(const struct space, space, watcher->spaces)
		profile->losses[LOSS_WASM_PROCESS] += space->is_full;
	profile_sort(profile);
}
