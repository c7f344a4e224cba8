#include "collect/member.h"

#include "base/units.h"
#include "collect/heap/blocks.h"
#include "collect/probes/prober.h"
#include "collect/stacks/unwinder.h"
#include "target/process.h"
#include "wasm/watcher.h"

/* A JIT compiler can change its mappings between any two samples. */
#define FREE_SCANS_NS (50 * NS_PER_MS)
#define SCAN_SHARE_OF_BUDGET 0.1

static struct member *member_new(struct recording *recording, pid_t pid, uint32_t global_pid,
				 uint64_t space)
{
	struct member *member = g_new(struct member, 1);

	*member = (struct member){
		.recording = recording,
		.pid = pid,
		.global_pid = global_pid,
		.serial = space_serial(space),
		.history = history_new(),
		.program_started_ns = clock_ns(CLOCK_MONOTONIC),
	};
	g_hash_table_insert(recording->capture->members, GUINT_TO_POINTER(member->serial), member);
	g_ptr_array_add(recording->members, member);
	recording->live_members++;
	return member;
}

static uint64_t current_space(const struct member *member)
{
	uint64_t space =
		tracker_look_up(member->recording->capture->tracker, member->global_pid).space;

	return space_serial(space) == member->serial ? space : 0;
}

bool member_is_alive(const struct member *member)
{
	return !member->has_exited && current_space(member);
}

void member_free(struct member *member)
{
	struct capture *capture = member->recording->capture;

	if (member_is_alive(member))
		tracker_forget(capture->tracker, member->global_pid);
	if (member->has_exited)
		capture->exited_members--;
	else
		member->recording->live_members--;
	g_hash_table_remove(capture->members, GUINT_TO_POINTER(member->serial));
	if (capture->unwinder)
		unwinder_forget(capture->unwinder, member);
	blocks_drop(member);
	g_clear_pointer(&member->events, sample_events_unref);
	g_clear_pointer(&member->generated, image_unref);
	history_free(member->history);
	g_free(member);
}

struct member *member_follow(struct recording *recording, pid_t pid, GError **error)
{
	struct capture *capture = recording->capture;
	struct followed_task task;

	if (!tracker_follow(capture->tracker, pid, &task, error))
		return NULL;

	struct member *member = member_new(recording, pid, task.global_pid, task.space);
	/* Making the tables for unwinding takes a while, and samples are no use without them. */
	if (capture->unwinder && capture->sampler)
		member_scan(member);
	member->cpu_ns = process_cpu_ns(pid);
	if (capture->sampler) {
		member->events = sampler_open(
			capture->sampler, pid,
			&recording->window->profile->losses[LOSS_MISSED_THREAD], error);
		if (!member->events) {
			g_ptr_array_remove_fast(recording->members, member);
			return NULL;
		}
	}
	member_scan(member);
	return member;
}

void member_describe(struct member *member)
{
	const struct recording *recording = member->recording;

	/* In an exact capture, the tables also say which functions have probes. */
	if (recording->capture->unwinder && !recording->is_finishing &&
	    (recording->capture->sampler || recording->is_probed))
		unwinder_see_mappings(recording->capture->unwinder, member);
}

/* One slow scan, such as one that hashes a file with no build id, must not delay the next. */
static void charge_scan(struct capture *capture, uint64_t cost_ns)
{
	capture->scan_cost_ns += MIN(cost_ns, capture->last_scan_ns);
	capture->last_scan_ns = cost_ns;
}

void member_scan(struct member *member)
{
	struct recording *recording = member->recording;
	uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t space = current_space(member);
	GArray *mappings = space ? mappings_read(member->pid, &member->generated) : NULL;
	g_autofree char *name = mappings ? process_name(member->pid) : NULL;

	member->needs_scan = false;
	member->scanned_ns = clock_ns(CLOCK_MONOTONIC);
	if (!mappings)
		return;
	if (recording->wasm)
		wasm_watcher_see(recording->wasm, member->pid, mappings, member->generated);
	history_add(member->history, space, current_space(member), mappings);
	window_add_process(recording->window, name, history_latest(member->history));
	charge_scan(recording->capture, clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns);
	if (recording->prober)
		prober_see_mappings(recording->prober, member);
	member_describe(member);
}

/* A node is known by its libraries, and gets its space for code soon after them. */
static bool may_be_new_node(const struct member *member)
{
	return member->recording->wasm && !member->generated;
}

void member_look_for_node(struct member *member)
{
	if (may_be_new_node(member) && !member->has_exited &&
	    clock_ns(CLOCK_MONOTONIC) - member->program_started_ns >=
		    2 * saturating_subtract(member->scanned_ns, member->program_started_ns))
		member_scan(member);
}

void member_scan_if_due(struct member *member)
{
	struct capture *capture = member->recording->capture;
	uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - capture->started_ns;
	uint64_t earned_ns = elapsed_ns * capture->options.overhead * SCAN_SHARE_OF_BUDGET;

	capture->scan_cost_ns = MAX(capture->scan_cost_ns, earned_ns);
	if (member->needs_scan &&
	    (capture->options.exact != EXACT_NOTHING || may_be_new_node(member) ||
	     capture->scan_cost_ns < earned_ns + FREE_SCANS_NS))
		member_scan(member);
}

static void set_clock(struct member *member, uint64_t cpu_ns)
{
	member->recording->cpu_ns += saturating_subtract(cpu_ns, member->cpu_ns);
	member->cpu_ns = MAX(member->cpu_ns, cpu_ns);
}

void member_read_clock(struct member *member)
{
	if (!member->has_exited)
		set_clock(member, process_cpu_ns(member->pid));
}

static void set_short_threads(struct member *member, uint32_t count)
{
	member->recording->window->profile->losses[LOSS_SHORT_THREAD] +=
		saturating_subtract(count, member->short_threads);
	member->short_threads = MAX(member->short_threads, count);
}

void member_take_short_threads(struct member *member)
{
	const struct tracker *tracker = member->recording->capture->tracker;

	set_short_threads(member, tracker_look_up(tracker, member->global_pid).short_threads);
}

const struct mapping *member_find(const struct member *member, uint64_t space, uint64_t address)
{
	return member ? history_find(member->history, space, address) : NULL;
}

static void on_fork(struct member *parent, const struct notice *notice)
{
	struct recording *recording = parent->recording;
	struct member *child =
		member_new(recording, notice->fork.pid, notice->fork.global_pid, notice->space);

	history_inherit(child->history, notice->space, parent->history, notice->fork.parent_space);
	if (parent->events)
		child->events = sample_events_ref(parent->events);
	if (recording->prober)
		prober_see_fork(recording->prober, parent, child, notice->fork.shares_memory);
	/* A child that shares its parent's memory is about to run exec. */
	if (!notice->fork.shares_memory || recording->options.is_supervised)
		member_describe(child);
}

static void on_exec(struct member *member)
{
	member->program_started_ns = clock_ns(CLOCK_MONOTONIC);
	g_clear_pointer(&member->generated, image_unref);
	/* Under a budget, its first sample asks for a scan. */
	if (!member->events || member->recording->capture->unwinder)
		member_scan(member);
}

static void on_exit_notice(struct member *member, const struct notice *notice)
{
	struct recording *recording = member->recording;

	set_clock(member, notice->exit.cpu_ns);
	set_short_threads(member, notice->exit.short_threads);
	member->has_exited = true;
	member->exited_ns = clock_ns(CLOCK_MONOTONIC);
	recording->capture->exited_members++;
	if (recording->capture->unwinder)
		unwinder_forget(recording->capture->unwinder, member);
	if (recording->prober)
		prober_see_exit(recording->prober, member);
	g_clear_pointer(&member->events, sample_events_unref);
	if (recording->options.on_leave)
		recording->options.on_leave(member->pid, recording->options.data);
	if (--recording->live_members == 0 && recording->options.on_empty)
		recording->options.on_empty(recording->options.data);
}

void member_handle(struct member *member, const struct notice *notice)
{
	/* Threads that exit together can each report the end of their process. */
	if (member->has_exited)
		return;
	switch (notice->kind) {
	case NOTICE_FORK:
		on_fork(member, notice);
		break;
	case NOTICE_EXEC:
		on_exec(member);
		break;
	case NOTICE_MAPPINGS:
		member->needs_scan = true;
		member_scan_if_due(member);
		break;
	case NOTICE_MAIN_THREAD_EXIT:
		if (member->recording->prober)
			prober_see_main_thread_exit(member->recording->prober, member);
		break;
	case NOTICE_EXIT:
		on_exit_notice(member, notice);
		break;
	}
}
