#include "collect/capture.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/collectors.h"
#include "collect/core/scan.h"
#include "collect/kernel/kernel.h"
#include "collect/probes/link.h"
#include "collect/processes.h"
#include "collect/unwind/unwinder.h"
#include "target/process.h"

struct capture *capture_new(const struct capture_options *options, GError **error)
{
	owned(capture) capture = g_new0(struct capture, 1);
	struct shared_state *shared = &capture->shared;

	*shared = (struct shared_state){
		.options = *options,
		.budget = budget_new(options->overhead),
		.maps = g_ptr_array_new(),
		.members = g_hash_table_new(NULL, NULL),
		.living = g_hash_table_new(NULL, NULL),
		.recordings = g_ptr_array_new(),
	};
	/* A blocked stderr must not stall the loop, which has to watch probes and drain maps. */
	log_never_wait(true);
	capture->collectors = array_new(struct collector);
	capture->code_lists = code_lists_new(shared);
	if (!kernel_prepare(error) ||
	    !(shared->tracker = tracker_new(loop_see_notice, capture, error)))
		return NULL;
	tracker_offer_maps(shared->tracker, shared->maps);
	if (options->ends_at_exec)
		tracker_end_at_exec(shared->tracker);
	if ((options->contexts || options->heap_interval) &&
	    !(shared->unwinder = unwinder_new(shared, error)))
		return NULL;
	return collectors_open(capture, NULL, error) ? g_steal_pointer(&capture) : NULL;
}

void capture_free(struct capture *capture)
{
	struct shared_state *shared = &capture->shared;

	while (g_source_remove_by_user_data(capture))
		continue;
	collectors_close(capture, NULL);
	g_array_unref(capture->collectors);
	code_lists_free(capture->code_lists);
	g_clear_pointer(&shared->unwinder, unwinder_free);
	g_clear_pointer(&shared->tracker, tracker_free);
	g_ptr_array_unref(shared->maps);
	g_hash_table_unref(shared->members);
	g_hash_table_unref(shared->living);
	g_ptr_array_unref(shared->recordings);
	budget_free(shared->budget);
	g_free(capture);
	probe_links_wait();
	log_never_wait(false);
}

void capture_set_overhead(struct capture *capture, double overhead)
{
	budget_set_overhead(capture->shared.budget, overhead);
}

bool capture_follows(struct capture *capture, pid_t pid)
{
	tracker_poll(capture->shared.tracker);
	return member_by_pid(&capture->shared, pid);
}

static uint32_t unused_family(const GPtrArray *recordings)
{
	bool is_used[MAX_FAMILIES] = {0};
	uint32_t family = 0;

	g_assert(recordings->len < MAX_FAMILIES);
	pointers_for_each(const struct recording, recording, recordings)
		is_used[recording->family] = true;
	while (is_used[family])
		family++;
	return family;
}

struct recording *recording_new(struct capture *capture, const struct recording_options *options)
{
	struct recording *recording = g_new(struct recording, 1);

	*recording = (struct recording){
		.shared = &capture->shared,
		.options = *options,
		.family = unused_family(capture->shared.recordings),
		.window = window_new(0),
		.collectors = array_new(struct collector),
		.members = g_ptr_array_new_with_free_func((GDestroyNotify)member_free),
	};
	tracker_take_missed(capture->shared.tracker, recording->family);
	recording->options.modules = g_strdupv(options->modules);
	recording->options.only = g_strdupv(options->only);
	recording->options.roots = g_strdupv(options->roots);
	array_for_each(const struct collector, collector, capture->collectors) {
		if (collector->ops->is_shared)
			g_array_append_vals(recording->collectors, collector, 1);
	}
	g_ptr_array_add(capture->shared.recordings, recording);
	return recording;
}

void recording_free(struct recording *recording)
{
	collectors_close(capture_of(recording), recording);
	g_ptr_array_unref(recording->members);
	collectors_call(recording->collectors, forget_recording, recording);
	g_array_unref(recording->collectors);
	g_ptr_array_remove_fast(recording->shared->recordings, recording);
	window_free(recording->window);
	g_strfreev(recording->options.modules);
	g_strfreev(recording->options.only);
	g_strfreev(recording->options.roots);
	g_free(recording);
}

bool recording_add_process(struct recording *recording, pid_t pid, GError **error)
{
	return process_check(pid, error) && member_follow(recording, pid, error);
}

void recording_remove_process(struct recording *recording, pid_t pid)
{
	struct member *member = member_by_pid(recording->shared, pid);

	if (member)
		g_ptr_array_remove_fast(recording->members, member);
}

unsigned recording_processes(const struct recording *recording)
{
	return recording->live_members;
}

GPtrArray *recording_images(const struct recording *recording)
{
	return g_ptr_array_ref(recording->window->files);
}

/*
 * Exits are handled first. Otherwise a reused pid could make us read another process's CPU clock.
 */
static uint64_t read_clocks(struct recording *recording)
{
	tracker_poll(recording->shared->tracker);
	return recording_cpu_ns(recording);
}

bool recording_start(struct recording *recording, GError **error)
{
	struct capture *capture = capture_of(recording);

	tracker_poll(capture->shared.tracker);
	if (!collectors_open(capture, recording, error))
		return false;
	recording->is_started = true;
	collectors_call(recording->collectors, resume, recording);
	/*
	 * If the capture was already running, the processes have been sampled since they were
	 * added, so the window keeps its earlier start.
	 */
	if (!capture->is_running || capture->shared.options.exact)
		window_restart(recording->window, read_clocks(recording));
	if (!capture->is_running)
		loop_start(capture);
	capture->is_running = true;
	return true;
}

void recording_catch_up(struct recording *recording, pid_t pid)
{
	scan_by_pid(recording->shared, pid);
}

void recording_withdraw_probes(struct recording *recording)
{
	collectors_call(recording->collectors, withdraw);
}

static void open_window(struct recording *recording)
{
	recording->window = window_new(recording->cpu_ns);
	pointers_for_each(struct member, member, recording->members) {
		g_autofree char *name = process_name(member->pid);

		window_add_process(recording->window, name, history_latest(member->history));
	}
}

static struct profile *complete_window(struct recording *recording, struct window *window,
				       const struct window *next)
{
	struct profile *profile = window_close(window, next, !recording->shared->options.exact);

	collectors_call(recording->collectors, complete, profile);
	return profile;
}

static struct profile *close_window(struct recording *recording)
{
	struct window *window = recording->window;

	collectors_call(recording->collectors, pause, recording);
	if (!recording->is_finishing)
		read_clocks(recording);
	loop_drain(capture_of(recording));
	collectors_call(recording->collectors, take, recording);
	open_window(recording);
	return complete_window(recording, window, recording->window);
}

struct profile *recording_peek(struct recording *recording)
{
	struct window *open = recording->window;
	struct window *next = window_new(read_clocks(recording));

	loop_drain(capture_of(recording));
	recording->window = window_copy(open);
	recording->window->profile->losses[LOSS_UNFINISHED_CAPTURE] = 1;
	collectors_call(recording->collectors, peek, recording);

	struct window *copy = recording->window;
	recording->window = open;

	struct profile *profile = complete_window(recording, copy, next);
	window_free(next);
	return profile;
}

void recording_miss_process(struct recording *recording)
{
	recording->window->profile->losses[LOSS_MISSED_PROCESS]++;
}

struct profile *recording_take(struct recording *recording)
{
	struct profile *profile = close_window(recording);

	collectors_call(recording->collectors, resume, recording);
	return profile;
}

void recording_raise_cpu_time(struct recording *recording, uint64_t cpu_ns)
{
	uint64_t counted_ns = read_clocks(recording);

	recording->cpu_ns = MAX(counted_ns, cpu_ns);
}

struct profile *recording_finish(struct recording *recording)
{
	recording->is_finishing = true;
	read_clocks(recording);
	/*
	 * The collectors stop first, so that the targets bear no overhead while the profile is
	 * built.
	 */
	collectors_call(recording->collectors, stop, recording);
	return close_window(recording);
}

struct recording_progress recording_progress(struct recording *recording)
{
	const struct window *window = recording->window;
	struct recording_progress progress = {
		.wall_ns = clock_ns(CLOCK_MONOTONIC) - window->started_ns,
		.cpu_ns = read_clocks(recording) - window->cpu_at_start,
		.processes = recording->live_members,
	};

	collectors_call(recording->collectors, add_progress, recording, &progress);
	return progress;
}
