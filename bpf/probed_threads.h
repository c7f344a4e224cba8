/*
 * Edge counts are solved by flow conservation, which holds only for calls that are seen from start
 * to end. But counting can begin and end in the middle of a function. So each thread's first and
 * last hits are reported, and the solver takes them as the ends of its path. A thread that was
 * asleep in a system call at that moment needs no such mark.
 */
#pragma once

#include "counting.h"
#include "probing.h"
#include "registers.h"

#define TASK_RUNNING 0

struct probed_thread {
	__u64 last_cookie;
	__u64 since_ns; /* Set to its host's since_ns once its first hit is dealt with. */
	struct count_key last_hit;
	__u64 last_context; /* 0 unless edges are counted by context. */
	bool has_last_hit;
	bool has_moved_on; /* It has hit a probe since counting ended. */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct probed_thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROBE_HOSTS);
	__type(key, __u32);
	__type(value, struct probe_host);
} hosts SEC(".maps");

static __always_inline struct probed_thread *probed_thread_of(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline struct probe_host *host_of(const struct tracked_process *process)
{
	__u32 serial = space_serial(process->space);

	return bpf_map_lookup_elem(&hosts, &serial);
}

static __always_inline bool is_caught_in_flight(const struct probed_thread *thread,
						const struct probe_host *host)
{
	return thread->since_ns != host->since_ns &&
	       bpf_get_current_task_btf()->start_time < host->since_ns;
}

static __always_inline void count_in_context(__u32 half, const struct count_key *hit, __u64 context,
					     __u64 marks)
{
	const struct count_key key = {context, hit->to, hit->space,
				      hit->detail | DETAIL_IN_CONTEXT | marks};

	if (context)
		count_add(half, &key, 0);
}

static __always_inline void note_hit(struct probed_thread *thread, const struct probe_host *host,
				     const struct count_key *key, __u64 context)
{
	thread->since_ns = host->since_ns;
	thread->last_hit = *key;
	thread->last_context = context;
	thread->has_last_hit = true;
}

static __always_inline bool is_task_in_system_call(struct task_struct *task)
{
	return is_in_system_call((const struct pt_regs *)bpf_task_pt_regs(task));
}

static __always_inline void end_thread(struct probed_thread *thread, bool is_resting)
{
	struct count_key key = thread->last_hit;

	if (thread->has_last_hit && (!is_resting || thread->has_moved_on)) {
		__u32 half = counting_begin();

		key.detail |= DETAIL_ENDING;
		count_add(half, &key, 0);
		count_in_context(half, &key, thread->last_context, 0);
		counting_end(half);
	}
	thread->has_last_hit = false;
}

/* User space runs this over a process's threads just after its counting has begun or ended. */
SEC("iter/task")
int mark_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;

	__u32 global_pid = task->tgid;
	const struct tracked_process *process = bpf_map_lookup_elem(&processes, &global_pid);
	const struct probe_host *host = process ? host_of(process) : NULL;
	struct probed_thread *thread = probed_thread_of(task);
	bool is_resting = task->__state != TASK_RUNNING && is_task_in_system_call(task);

	if (!host || !thread)
		return 0;
	if (!host->is_counting)
		end_thread(thread, is_resting);
	else if (is_resting)
		thread->since_ns = host->since_ns;
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct probed_thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (thread)
		end_thread(thread, is_task_in_system_call(task));
	return 0;
}
