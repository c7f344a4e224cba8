/* The maps that the tracker owns, and shares with the other programs. */
#pragma once

#include "common.h"
#include "tracking.h"

#define NOTICE_BUFFER_SIZE (1 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TRACKED_PROCESSES);
	__type(key, __u32);
	__type(value, struct tracked_process);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, NOTICE_BUFFER_SIZE);
} notices SEC(".maps");

static __always_inline struct tracked_process *current_process(void)
{
	__u32 global_pid = bpf_get_current_pid_tgid() >> 32;

	return bpf_map_lookup_elem(&processes, &global_pid);
}

/* The id of a thread in the PID namespace that is nested so deep. */
static __always_inline __u32 pid_at_level(struct task_struct *task, __u32 level)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
			      level * bpf_core_type_size(struct upid);

	return BPF_CORE_READ(number, nr);
}

/*
 * Notes the process's memory, and a fingerprint of its layout. exec randomizes the two addresses
 * that make it and fork keeps them, so equal fingerprints mean code at equal addresses.
 */
static __always_inline void note_memory(struct tracked_process *process, struct mm_struct *memory)
{
	process->memory = (__u64)memory;
	process->layout =
		mix_bits(BPF_CORE_READ(memory, start_stack)) ^ BPF_CORE_READ(memory, end_code);
}

/*
 * False within exec and exit, when the thread's mappings are not those of the process's space. A
 * process whose main thread had exited when it was named has its memory noted late.
 */
static __always_inline bool runs_its_program(struct tracked_process *process)
{
	struct mm_struct *memory = current_memory();

	if (!process->memory)
		note_memory(process, memory);
	return memory && (__u64)memory == process->memory;
}

/*
 * Waking user space costs more than all else here, so a record that is not urgent waits for its
 * next poll.
 */
static __always_inline bool send_record(void *record, __u64 size, bool is_urgent)
{
	is_urgent = is_urgent ||
		    bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) > NOTICE_BUFFER_SIZE / 4;
	return bpf_ringbuf_output(&notices, record, size,
				  is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline bool send_notice(struct notice *notice)
{
	return send_record(notice, sizeof(*notice), true);
}

/*
 * Sends only the first fields of a struct notice, to save stack, of which Linux 6.1 allows little.
 */
static __always_inline bool notify(enum notice_kind kind, __u64 space)
{
	__u64 head[] = {kind, space};

	_Static_assert(__builtin_offsetof(struct notice, fork) == sizeof(head),
		       "a notice has another head");
	return send_record(head, sizeof(head), true);
}

/*
 * Notices mapped and unmapped code by the number of executable pages. That costs nothing, unlike
 * tracing every mmap call.
 */
static __always_inline void watch_code_size(struct tracked_process *process, __u64 code_pages)
{
	__u64 space = process->space;

	if (code_pages == process->code_pages)
		return;
	if (code_pages < process->code_pages)
		process->space =
			(space & ~SPACE_GENERATION_MASK) | ((space + 1) & SPACE_GENERATION_MASK);
	process->code_pages = code_pages;
	process->needs_scan = true;
}

/*
 * Returns the space to count an address in. If the mappings have changed, it asks user space to
 * read them.
 */
static __always_inline __u64 use_space(struct tracked_process *process)
{
	if (process->needs_scan)
		process->needs_scan = !notify(NOTICE_MAPPINGS, process->space);
	return process->space;
}
