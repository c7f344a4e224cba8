#include "collect/wasm/wasm.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/core/scan.h"
#include "wasm/watcher.h"

struct wasm {
	struct recording *recording;
	struct wasm_watcher *watcher;
};

static bool is_wanted(const struct capture_options *capture G_GNUC_UNUSED,
		      const struct recording_options *recording)
{
	return recording->wasm;
}

static void on_new_code(void *data, pid_t pid)
{
	scan_by_pid(((struct wasm *)data)->recording->shared, pid);
}

static void see_mappings(void *self, struct member *member)
{
	GArray *mappings = history_latest(member->history);

	if (mappings && !member->has_exited)
		wasm_watcher_see(((struct wasm *)self)->watcher, member->pid, mappings,
				 member->generated);
}

static void *wasm_new(struct shared_state *shared G_GNUC_UNUSED, struct recording *recording,
		      GError **error G_GNUC_UNUSED)
{
	struct wasm *wasm = g_new(struct wasm, 1);

	*wasm = (struct wasm){recording, wasm_watcher_new(on_new_code, wasm)};
	pointers_for_each(struct member, member, recording->members)
		see_mappings(wasm, member);
	return wasm;
}

static void wasm_free(void *self)
{
	wasm_watcher_free(((struct wasm *)self)->watcher);
	g_free(self);
}

/*
 * Node is recognized by its libraries, and maps its generated code soon after them. Normally only
 * samples cause scans, so an idle process that may yet do so is scanned whenever its age doubles.
 */
static void tick(void *self)
{
	const struct wasm *wasm = self;

	pointers_for_each(struct member, member, wasm->recording->members) {
		uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - member->program_started_ns;
		uint64_t age_at_scan_ns =
			saturating_subtract(member->scanned_ns, member->program_started_ns);

		if (!member->generated && !member->has_exited &&
		    (member->needs_scan || age_ns >= 2 * age_at_scan_ns))
			member_scan(member);
	}
}

static void update(void *self, struct recording *recording G_GNUC_UNUSED)
{
	wasm_watcher_update(((struct wasm *)self)->watcher);
}

static void complete(void *self, struct profile *profile)
{
	const struct wasm *wasm = self;

	wasm_watcher_take(wasm->watcher, profile);
	if (wasm->recording->is_finishing && profile->wasm_loads.rows->len == 0)
		log_warning("no WebAssembly module was seen; capture while node has one loaded");
}

const struct collector_ops wasm_collector = {
	.is_prompt = true,
	.is_wanted = is_wanted,
	.open = wasm_new,
	.close = wasm_free,
	.tick = tick,
	.pause = update,
	.complete = complete,
	.see_mappings = see_mappings,
};
