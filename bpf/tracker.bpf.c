/* Follows the chosen processes through fork, exec, dlclose and exit. */
#include "tracked.h"

/* For their maps, which the other programs share. */
#include "cpu_activity.h"
#include "hidden_bytes.h"
#include "known_files.h"

#define SIGNAL_GROUP_EXIT 0x4

/* Set by user space. The last two are for the next process that it names. */
bool ends_at_exec;
bool is_prompt; /* It wants to hear of each fork, exec and exit at once. */
bool keeps_children_out;
__u32 named_family;

__u32 last_serial;
__u32 own_namespace_level;
__u64 missed_processes[MAX_FAMILIES];

static __always_inline void note_missed(const struct tracked_process *process)
{
	atomic_add(missed_processes[process->family & (MAX_FAMILIES - 1)], 1);
}

static __always_inline __u64 track(struct task_struct *task, bool is_named, __u32 family)
{
	__u32 global_pid = BPF_CORE_READ(task, tgid);
	struct tracked_process process;

	__builtin_memset(&process, 0, sizeof(process));
	process.space = (__u64)(atomic_add(last_serial, 1) + 1) << SPACE_SERIAL_SHIFT;
	note_memory(&process, BPF_CORE_READ(task, mm));
	process.family = family;
	process.own_namespace_level = own_namespace_level;
	process.was_named = is_named;
	process.keeps_children_out = is_named && keeps_children_out;
	return bpf_map_update_elem(&processes, &global_pid, &process, BPF_NOEXIST) ? 0
										   : process.space;
}

/* User space knows a pid only in its own namespace; an iterator over that one task finds it. */
SEC("iter/task")
int follow_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct followed_task result = {};

	if (!task)
		return 0;
	own_namespace_level = bpf_get_current_task_btf()->thread_pid->level;
	result.global_pid = task->tgid;
	result.space = track(task, true, named_family);
	bpf_seq_write(context->meta->seq, &result, sizeof(result));
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (void *)context->args[1];
	struct tracked_process *parent = current_process();
	struct notice notice;

	if (!parent || parent->keeps_children_out ||
	    BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;
	watch_code_size(parent, bpf_get_current_task_btf()->mm->exec_vm);

	__builtin_memset(&notice, 0, sizeof(notice));
	notice.kind = NOTICE_FORK;
	/*
	 * If user space is not prompt, it learns the child's mappings from its first sample
	 * instead.
	 */
	notice.fork.parent_space = is_prompt ? use_space(parent) : parent->space;
	notice.fork.pid = pid_at_level(child, own_namespace_level);
	notice.fork.global_pid = BPF_CORE_READ(child, tgid);
	notice.fork.shares_memory = BPF_CORE_READ(child, mm) == bpf_get_current_task_btf()->mm;
	notice.space = track(child, false, parent->family);
	if (!notice.space || !send_record(&notice, sizeof(notice), is_prompt)) {
		bpf_map_delete_elem(&processes, &notice.fork.global_pid);
		note_missed(parent);
	}
	return 0;
}

/* Runs in the last thread of the process. */
static __always_inline void stop_following(const struct tracked_process *process)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 global_pid = task->tgid;
	struct notice notice;

	__builtin_memset(&notice, 0, sizeof(notice));
	notice.kind = NOTICE_EXIT;
	notice.space = process->space;
	notice.exit.cpu_ns = task->signal->sum_sched_runtime + task->se.sum_exec_runtime;
	if (task->pid != task->tgid)
		notice.exit.cpu_ns += task->group_leader->se.sum_exec_runtime;
	if (!send_record(&notice, sizeof(notice), is_prompt || process->was_named))
		note_missed(process);
	bpf_map_delete_elem(&processes, &global_pid);
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context __attribute__((unused)))
{
	struct tracked_process *process = current_process();
	struct notice notice;

	if (!process)
		return 0;
	if (ends_at_exec) {
		stop_following(process);
		return 0;
	}

	__u32 next_program = ((__u32)process->space | SPACE_GENERATION_MASK) + 1;
	process->space = (__u64)space_serial(process->space) << SPACE_SERIAL_SHIFT | next_program;
	process->code_pages = 0;
	note_memory(process, current_memory());

	__builtin_memset(&notice, 0, sizeof(notice));
	notice.kind = NOTICE_EXEC;
	notice.space = process->space;
	send_record(&notice, sizeof(notice), is_prompt);
	return 0;
}

/*
 * dlopen starts by asking for free addresses. That is the last moment to notice that a library was
 * unloaded, before another takes its place.
 */
SEC("raw_tp/vm_unmapped_area")
int on_new_mapping(void *context __attribute__((unused)))
{
	struct tracked_process *process = current_process();

	if (process && runs_its_program(process))
		watch_code_size(process, bpf_get_current_task_btf()->mm->exec_vm);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit_thread(void *context __attribute__((unused)))
{
	struct tracked_process *process = current_process();

	if (!process)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct signal_struct *group = task->signal;

	if (group->live.counter > 0) {
		if (task->pid == task->tgid && !(group->flags & SIGNAL_GROUP_EXIT))
			notify(NOTICE_MAIN_THREAD_EXIT, process->space);
		return 0;
	}
	stop_following(process);
	return 0;
}
