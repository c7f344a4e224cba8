#include "base/units.h"
#include "collect/heap/heap.h"
#include "collect/member.h"
#include "collect/probes/prober.h"
#include "collect/stacks/exact.h"
#include "collect/stacks/unwinder.h"
#include "target/process.h"
#include "wasm/watcher.h"

struct recording *recording_new(struct capture *capture, const struct recording_options *options)
{
	struct recording *recording = g_new(struct recording, 1);

	*recording = (struct recording){
		.capture = capture,
		.options = *options,
		.window = window_new(0),
		.members = g_ptr_array_new_with_free_func((GDestroyNotify)member_free),
	};
	recording->options.modules = g_strdupv(options->modules);
	recording->options.only = g_strdupv(options->only);
	recording->options.roots = g_strdupv(options->roots);
	if (capture->options.exact && capture->options.contexts)
		recording->exact_contexts = exact_contexts_new(recording);
	if (!options->no_probes)
		recording->prober = prober_new(recording);
	if (options->wasm)
		recording->wasm =
			wasm_watcher_new((new_code_observer *)recording_catch_up, recording);
	g_ptr_array_add(capture->recordings, recording);
	return recording;
}

void recording_free(struct recording *recording)
{
	g_clear_pointer(&recording->prober, prober_free);
	g_clear_pointer(&recording->wasm, wasm_watcher_free);
	g_ptr_array_unref(recording->members);
	g_ptr_array_remove_fast(recording->capture->recordings, recording);
	window_free(recording->window);
	g_strfreev(recording->options.modules);
	g_strfreev(recording->options.only);
	g_strfreev(recording->options.roots);
	g_clear_pointer(&recording->exact_contexts, exact_contexts_free);
	g_free(recording);
}

bool recording_add_process(struct recording *recording, pid_t pid, GError **error)
{
	return process_check(pid, error) && member_follow(recording, pid, error);
}

void recording_remove_process(struct recording *recording, pid_t pid)
{
	pointers_for_each(struct member, member, recording->members) {
		if (member->pid != pid || member->has_exited)
			continue;
		if (recording->prober)
			prober_see_exit(recording->prober, member);
		g_ptr_array_remove_fast(recording->members, member);
		return;
	}
}

unsigned recording_processes(const struct recording *recording)
{
	return recording->live_members;
}

GPtrArray *recording_images(const struct recording *recording)
{
	return g_ptr_array_ref(recording->window->images);
}

uint64_t recording_cpu_ns(struct recording *recording)
{
	pointers_for_each(struct member, member, recording->members)
		member_read_clock(member);
	return recording->cpu_ns;
}

bool recording_start(struct recording *recording, GError **error)
{
	if (recording->prober && !prober_start(recording->prober, error))
		return false;
	recording->is_probed = true;
	pointers_for_each(struct member, member, recording->members)
		member_describe(member);
	if (recording->prober)
		prober_resume(recording->prober);
	recording->is_started = true;
	/* Samples count from the moment that a process is added, but probes only from now. */
	if (!recording->capture->sampler)
		window_restart(recording->window, recording_cpu_ns(recording));
	return true;
}

void recording_catch_up(struct recording *recording, pid_t pid)
{
	tracker_poll(recording->capture->tracker);
	pointers_for_each(struct member, member, recording->members) {
		if (member->pid == pid && !member->has_exited)
			member_scan(member);
	}
}

void recording_withdraw_probes(struct recording *recording)
{
	if (recording->prober)
		prober_withdraw(recording->prober);
}

static void open_window(struct recording *recording)
{
	recording->window = window_new(recording->cpu_ns);
	pointers_for_each(struct member, member, recording->members) {
		g_autofree char *name = process_name(member->pid);

		window_add_process(recording->window, name, history_latest(member->history));
	}
}

static struct profile *close_window(struct recording *recording)
{
	struct capture *capture = recording->capture;

	if (recording->prober)
		prober_pause(recording->prober);
	if (recording->wasm)
		wasm_watcher_update(recording->wasm);
	recording_cpu_ns(recording);
	capture_drain(capture);
	pointers_for_each(struct member, member, recording->members)
		member_take_short_threads(member);
	if (recording->prober)
		prober_take(recording->prober);
	if (capture->unwinder)
		unwinder_take(recording);

	struct window *window = recording->window;
	open_window(recording);

	struct profile *profile = window_close(window, recording->window, capture->sampler);
	if (recording->wasm)
		wasm_watcher_take(recording->wasm, profile);
	if (recording->options.roots)
		unwinder_mark_roots(profile, recording->options.roots);
	return profile;
}

struct profile *recording_take(struct recording *recording)
{
	struct profile *profile = close_window(recording);

	if (recording->prober)
		prober_resume(recording->prober);
	return profile;
}

struct profile *recording_finish(struct recording *recording)
{
	/* The targets stop paying now, not once the profile is ready. */
	pointers_for_each(struct member, member, recording->members) {
		g_clear_pointer(&member->events, sample_events_unref);
		if (recording->capture->heap)
			heap_unprobe(recording->capture->heap, member);
	}
	recording->is_finishing = true;
	recording_cpu_ns(recording);
	if (recording->prober)
		prober_stop(recording->prober);
	return close_window(recording);
}

struct recording_progress recording_progress(struct recording *recording)
{
	const struct capture *capture = recording->capture;
	const struct window *window = recording->window;
	const uint64_t *totals = window->profile->totals;
	struct recording_progress progress = {
		.wall_ns = clock_ns(CLOCK_MONOTONIC) - window->started_ns,
		.cpu_ns = recording_cpu_ns(recording) - window->cpu_at_start,
		.cost_ns = totals[TOTAL_SAMPLING_COST_NS],
		.samples = totals[TOTAL_LOOKAHEAD_SAMPLES] + totals[TOTAL_HARDWARE_SAMPLES],
		.processes = recording->live_members,
	};

	/* Samples that are not yet drained could be any recording's. */
	if (capture->sampler && capture->recordings->len == 1) {
		struct sampler_statistics now = sampler_statistics(capture->sampler);

		progress.samples += now.samples - capture->at_drain.samples;
		progress.cost_ns += now.cost_ns - capture->at_drain.cost_ns;
	}
	if (capture->heap)
		progress.cost_ns += totals[TOTAL_ALLOCATOR_COST_NS];
	if (recording->prober)
		prober_add_progress(recording->prober, &progress);
	return progress;
}
