#include "base/units.h"
#include "collect/heap/heap.h"
#include "collect/kernel.h"
#include "collect/member.h"
#include "collect/probes/link.h"
#include "collect/probes/prober.h"
#include "collect/samples/rows.h"
#include "collect/stacks/unwinder.h"

#define TICK_MS 200

/* Probes are chosen from what has been drained, so the first drains come soon. */
#define FIRST_DRAIN_NS NS_PER_SECOND
#define LONGEST_DRAIN_INTERVAL_NS (30 * NS_PER_SECOND)
#define MAX_EXITED_MEMBERS 1024

struct member *capture_member(const struct capture *capture, uint64_t space)
{
	return g_hash_table_lookup(capture->members, GUINT_TO_POINTER(space_serial(space)));
}

void capture_lend_maps(const struct capture *capture, struct bpf_object *object)
{
	tracker_lend_maps(capture->tracker, object);
	if (capture->unwinder)
		unwinder_lend_maps(capture->unwinder, object);
}

static gboolean has_pid(void *serial G_GNUC_UNUSED, void *value, void *pid)
{
	const struct member *member = value;

	return member->pid == GPOINTER_TO_INT(pid) && !member->has_exited;
}

bool capture_follows(struct capture *capture, pid_t pid)
{
	tracker_poll(capture->tracker);
	return g_hash_table_find(capture->members, has_pid, GINT_TO_POINTER(pid));
}

void capture_set_overhead(struct capture *capture, double overhead)
{
	capture->options.overhead = overhead;
}

static void forget_the_past(struct recording *recording)
{
	for (size_t i = recording->members->len; i-- > 0;) {
		struct member *member = recording->members->pdata[i];

		if (member->has_exited && !member->blocks)
			g_ptr_array_remove_index_fast(recording->members, i);
		else
			history_trim(member->history);
	}
}

void capture_drain(struct capture *capture)
{
	uint64_t own_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t missed = tracker_take_missed(capture->tracker);

	tracker_poll(capture->tracker);
	pointers_for_each(struct recording, recording, capture->recordings) {
		pointers_for_each(struct member, member, recording->members) {
			if (member->needs_scan)
				member_scan(member);
		}
	}
	if (capture->sampler)
		samples_drain(capture);
	capture->are_stacks_filling = false;
	if (capture->unwinder)
		unwinder_drain(capture->unwinder);
	pointers_for_each(struct recording, recording, capture->recordings) {
		struct profile *profile = recording->window->profile;

		profile->losses[LOSS_MISSED_PROCESS] += missed;
		profile->totals[TOTAL_PROFILER_CPU_NS] +=
			(own_cpu_ns - capture->own_cpu_at_drain) / capture->recordings->len;
		if (recording->prober)
			prober_drain(recording->prober);
		forget_the_past(recording);
	}
	capture->own_cpu_at_drain = own_cpu_ns;
	capture->next_drain_ns = clock_ns(CLOCK_MONOTONIC) + capture->drain_interval_ns;
}

static void drain_if_filling(struct capture *capture)
{
	bool is_filling = capture->are_stacks_filling ||
			  (capture->sampler && drain_is_filling(sampler_drain(capture->sampler)));

	pointers_for_each(struct recording, recording, capture->recordings)
		is_filling |= recording->prober && prober_is_filling(recording->prober);
	if (is_filling)
		capture_drain(capture);
}

static gboolean on_filling(void *capture)
{
	drain_if_filling(capture);
	return G_SOURCE_REMOVE;
}

static void on_notice(const struct notice *notice, void *data)
{
	struct capture *capture = data;
	bool is_fork = notice->kind == NOTICE_FORK;
	struct member *member =
		capture_member(capture, is_fork ? notice->fork.parent_space : notice->space);

	/* A drain needs the notices behind this one, so it waits for the main loop. */
	capture->are_stacks_filling |= notice->kind == NOTICE_STACKS_FILLING;
	if (notice->kind == NOTICE_MAP_FILLING || notice->kind == NOTICE_STACKS_FILLING)
		g_idle_add_full(G_PRIORITY_HIGH, on_filling, capture, NULL);
	else if (member && notice->kind == NOTICE_PROBE_HITS)
		prober_see_hits(member->recording->prober, notice->probe.set, notice->probe.site);
	else if (member)
		member_handle(member, notice);
	else if (is_fork)
		tracker_forget(capture->tracker, notice->fork.global_pid);
}

static double sampling_share(const struct capture *capture)
{
	double probing_share = 0;

	pointers_for_each(struct recording, recording, capture->recordings) {
		if (recording->prober)
			probing_share = MAX(probing_share, prober_share(recording->prober));
	}
	return (PLANNED_SHARE - probing_share) * capture->options.overhead;
}

static gboolean on_tick(void *data)
{
	struct capture *capture = data;
	bool can_rest = capture->options.wakes_seldom;

	pointers_for_each(struct recording, recording, capture->recordings) {
		can_rest &= !recording->prober;
		pointers_for_each(struct member, member, recording->members) {
			if (member->needs_scan)
				member_scan_if_due(member);
			member_look_for_node(member);
		}
		if (recording->prober && recording->is_started)
			prober_tick(recording->prober);
	}
	if (capture->sampler)
		sampler_adjust(capture->sampler, sampling_share(capture));
	if (clock_ns(CLOCK_MONOTONIC) >= capture->next_drain_ns ||
	    capture->exited_members > MAX_EXITED_MEMBERS) {
		capture->drain_interval_ns =
			MIN(2 * capture->drain_interval_ns, LONGEST_DRAIN_INTERVAL_NS);
		capture_drain(capture);
	}
	drain_if_filling(capture);
	if (can_rest)
		g_timeout_add_seconds(1, on_tick, capture);
	else
		g_timeout_add(TICK_MS, on_tick, capture);
	return G_SOURCE_REMOVE;
}

struct capture *capture_new(const struct capture_options *options, GError **error)
{
	owned(capture) capture = g_new(struct capture, 1);

	*capture = (struct capture){
		.options = *options,
		.members = g_hash_table_new(NULL, NULL),
		.recordings = g_ptr_array_new(),
		.drain_interval_ns = FIRST_DRAIN_NS,
	};
	if (!kernel_prepare(error) || !(capture->tracker = tracker_new(on_notice, capture, error)))
		return NULL;
	if ((options->contexts || options->heap_interval) &&
	    !(capture->unwinder = unwinder_new(capture, error)))
		return NULL;
	if (options->heap_interval && !(capture->heap = heap_new(capture, error)))
		return NULL;
	if (options->exact == EXACT_NOTHING) {
		capture->sampler = sampler_new(capture, sampling_share(capture), error);
		if (!capture->sampler)
			return NULL;
	}
	if (options->ends_at_exec) {
		tracker_end_at_exec(capture->tracker);
		if (capture->sampler)
			sampler_end_at_exec(capture->sampler);
	}
	capture->started_ns = clock_ns(CLOCK_MONOTONIC);
	capture->next_drain_ns = capture->started_ns + FIRST_DRAIN_NS;
	capture->own_cpu_at_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	g_timeout_add(TICK_MS, on_tick, capture);
	return g_steal_pointer(&capture);
}

void capture_free(struct capture *capture)
{
	while (g_source_remove_by_user_data(capture))
		continue;
	g_clear_pointer(&capture->sampler, sampler_free);
	g_clear_pointer(&capture->heap, heap_free);
	g_clear_pointer(&capture->unwinder, unwinder_free);
	g_clear_pointer(&capture->tracker, tracker_free);
	g_hash_table_unref(capture->members);
	g_ptr_array_unref(capture->recordings);
	g_free(capture);
	probe_links_wait();
}
