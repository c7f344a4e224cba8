#include "collect/loop.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/core/scan.h"
#include "collect/processes.h"
#include "collect/unwind/unwinder.h"

/*
 * Waking up is most of our own CPU time, so ticks slow down once the sampling rate and the scale of
 * counts have settled.
 */
#define QUICK_TICK_MS 200
#define SLOW_TICK_MS 1000
#define QUICK_TICKS 120

/* Breakpoints and probes are chosen from what has been drained, so the first drains come soon. */
#define FIRST_DRAIN_NS (400 * NS_PER_MS)
#define LONGEST_DRAIN_INTERVAL_NS (30 * NS_PER_SECOND)
#define MAX_EXITED_MEMBERS 1024

static void catch_up(struct capture *capture)
{
	tracker_poll(capture->shared.tracker);
	pointers_for_each(struct recording, recording, capture->shared.recordings) {
		uint64_t missed = tracker_take_missed(capture->shared.tracker, recording->family);

		recording->window->profile->losses[LOSS_MISSED_PROCESS] += missed;
		if (missed)
			members_find_exited(recording);
	}
}

static void prepare_members(struct recording *recording)
{
	pointers_for_each(struct member, member, recording->members) {
		member->is_in_last_drain = member->has_exited;
		if (member->needs_scan)
			member_scan(member);
	}
}

static void forget_the_past(struct recording *recording)
{
	for (size_t i = recording->members->len; i-- > 0;) {
		struct member *member = recording->members->pdata[i];

		if (member->is_in_last_drain)
			g_ptr_array_remove_index_fast(recording->members, i);
		else
			history_trim(member->history);
	}
}

void loop_drain(struct capture *capture)
{
	struct shared_state *shared = &capture->shared;
	uint64_t own_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	catch_up(capture);
	pointers_for_each(struct recording, recording, shared->recordings)
		prepare_members(recording);
	code_lists_settle(capture->code_lists);
	capture->are_stacks_filling = false;
	if (shared->unwinder)
		unwinder_drain(shared->unwinder);
	collectors_call(capture->collectors, drain);
	pointers_for_each(struct recording, recording, shared->recordings) {
		struct profile *profile = recording->window->profile;

		profile->totals[TOTAL_PROFILER_CPU_NS] +=
			(own_cpu_ns - capture->own_cpu_at_drain) / shared->recordings->len;
		forget_the_past(recording);
	}
	capture->own_cpu_at_drain = own_cpu_ns;
	capture->next_drain_ns = clock_ns(CLOCK_MONOTONIC) + capture->drain_interval_ns;
}

static void drain_if_filling(struct capture *capture)
{
	bool is_filling = capture->are_stacks_filling;

	array_for_each(const struct collector, collector, capture->collectors)
		is_filling |=
			collector->ops->is_filling && collector->ops->is_filling(collector->self);
	if (is_filling)
		loop_drain(capture);
}

static gboolean on_filling(void *capture)
{
	drain_if_filling(capture);
	return G_SOURCE_REMOVE;
}

void loop_see_notice(const struct notice *notice, void *data)
{
	struct capture *capture = data;
	bool is_fork = notice->kind == NOTICE_FORK;
	struct member *member = member_by_space(
		&capture->shared, is_fork ? notice->fork.parent_space : notice->space);

	/*
	 * A drain must first handle the notices that follow this one, so it is left to the main
	 * loop.
	 */
	capture->are_stacks_filling |= notice->kind == NOTICE_STACKS_FILLING;
	if (notice->kind == NOTICE_MAP_FILLING || notice->kind == NOTICE_STACKS_FILLING)
		g_idle_add_full(G_PRIORITY_HIGH, on_filling, capture, NULL);
	else if (member && notice->kind == NOTICE_CODE_LIST)
		code_lists_add(capture->code_lists, member, (const void *)notice,
			       capture->is_prompt);
	else if (member)
		member_handle(member, notice);
	else if (is_fork)
		tracker_forget(capture->shared.tracker, notice->fork.global_pid);
}

static gboolean on_tick(void *data)
{
	struct capture *capture = data;
	unsigned exited_members = 0;

	log_flush();
	catch_up(capture);
	pointers_for_each(struct recording, recording, capture->shared.recordings) {
		exited_members += recording->members->len - recording->live_members;
		pointers_for_each(struct member, member, recording->members)
			member_scan_if_due(member);
	}
	if (clock_ns(CLOCK_MONOTONIC) >= capture->next_drain_ns ||
	    exited_members > MAX_EXITED_MEMBERS) {
		capture->drain_interval_ns =
			MIN(2 * capture->drain_interval_ns, LONGEST_DRAIN_INTERVAL_NS);
		loop_drain(capture);
	}
	drain_if_filling(capture);
	collectors_call(capture->collectors, tick);

	unsigned ms =
		capture->is_prompt || capture->ticks++ < QUICK_TICKS ? QUICK_TICK_MS : SLOW_TICK_MS;
	/*
	 * The interval is random. Breakpoint trials begin at ticks, and would be biased if those
	 * kept step with a CPU quota or with periodic work.
	 */
	g_timeout_add(g_random_int_range(ms * 3 / 4, ms), on_tick, capture);
	return G_SOURCE_REMOVE;
}

void loop_start(struct capture *capture)
{
	capture->drain_interval_ns = FIRST_DRAIN_NS;
	capture->next_drain_ns = clock_ns(CLOCK_MONOTONIC) + FIRST_DRAIN_NS;
	g_timeout_add(QUICK_TICK_MS, on_tick, capture);
}
