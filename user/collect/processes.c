#include "collect/processes.h"

#include "base/units.h"
#include "collect/core/collector.h"
#include "collect/core/scan.h"
#include "target/process.h"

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
	g_hash_table_insert(recording->shared->members, GUINT_TO_POINTER(member->serial), member);
	g_ptr_array_add(recording->members, member);
	g_hash_table_insert(recording->shared->living, GINT_TO_POINTER(pid), member);
	recording->live_members++;
	return member;
}

static void leave_the_living(struct member *member)
{
	struct shared_state *shared = member->recording->shared;

	if (member_by_pid(shared, member->pid) == member)
		g_hash_table_remove(shared->living, GINT_TO_POINTER(member->pid));
	member->recording->live_members--;
}

void member_free(struct member *member)
{
	struct recording *recording = member->recording;

	if (member_space(member))
		tracker_forget(recording->shared->tracker, member->global_pid);
	if (!member->has_exited)
		leave_the_living(member);
	g_hash_table_remove(recording->shared->members, GUINT_TO_POINTER(member->serial));
	collectors_call(recording->collectors, forget_member, member);
	g_clear_pointer(&member->generated, image_unref);
	history_free(member->history);
	g_free(member);
}

struct member *member_follow(struct recording *recording, pid_t pid, GError **error)
{
	const struct capture_options *options = &recording->shared->options;
	/*
	 * A child inherits its parent's uprobes, so it must be followed for their cost to be
	 * watched, even with --no-children.
	 */
	bool has_uprobes = recording->options.probes || options->exact || options->heap_interval;
	struct followed_task task;

	if (!tracker_follow(recording->shared->tracker, pid, recording->family,
			    !recording->options.no_children || has_uprobes, &task, error))
		return NULL;

	struct member *member = member_new(recording, pid, task.global_pid, task.space);
	member->cpu_ns = process_cpu_ns(pid);
	member_scan(member);
	return member;
}

static void on_fork(struct member *parent, const struct notice *notice)
{
	struct recording *recording = parent->recording;
	struct member *child =
		member_new(recording, notice->fork.pid, notice->fork.global_pid, notice->space);

	history_inherit(child->history, notice->space, parent->history, notice->fork.parent_space);
	child->executable = history_executable(child->history);
	collectors_call(recording->collectors, see_fork, parent, child, notice->fork.shares_memory);
}

/*
 * The new mappings are not read here. A collector may ask for that; otherwise they come with the
 * first sample.
 */
static void on_exec(struct member *member)
{
	member->program_started_ns = clock_ns(CLOCK_MONOTONIC);
	g_clear_pointer(&member->generated, image_unref);
	collectors_call(member->recording->collectors, see_exec, member);
}

static void on_exit_notice(struct member *member, const struct notice *notice)
{
	struct recording *recording = member->recording;

	member_set_clock(member, notice->exit.cpu_ns);
	leave_the_living(member);
	member->has_exited = true;
	member->exited_ns = clock_ns(CLOCK_MONOTONIC);
	collectors_call(recording->collectors, see_exit, member);
	if (recording->options.on_leave)
		recording->options.on_leave(member->pid, recording->options.data);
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
	case NOTICE_EXIT:
		on_exit_notice(member, notice);
		break;
	default:
		collectors_call(member->recording->collectors, see_notice, member, notice);
	}
}

void members_find_exited(struct recording *recording)
{
	pointers_for_each(struct member, member, recording->members) {
		if (member->has_exited || member_space(member))
			continue;
		/*
		 * BPF sends the exit notice before it removes the process from its map, so polling
		 * now finds the notice unless it was lost.
		 */
		tracker_poll(recording->shared->tracker);
		member_handle(member, &(struct notice){.kind = NOTICE_EXIT});
	}
}
