/* From the entries of bpf_read_branch_records() to counted branch records. It runs in an NMI. */
#pragma once

#include "branch_counting.h"
#include "hardware_stack.h"

/* The bits of struct perf_branch_entry, in the kernel's include/uapi/linux/perf_event.h. */
#define ENTRY_MISPREDICTED(flags) ((flags)&1)
#define ENTRY_ABORTED(flags) ((flags) >> 3 & 1)
#define ENTRY_TYPE(flags) ((flags) >> 20 & 0xf)
#define ENTRY_ON_WRONG_PATH(flags) (((flags) >> 24 & 3) == 1)

/* PERF_BR_UNKNOWN to PERF_BR_RET are in the order of enum branch_kind; the rest are traps. */
#define LAST_BRANCH_TYPE (BRANCH_RETURN - BRANCH_UNKNOWN)

#define LONGEST_RUN 0x10000
#define END_OF_USER_ADDRESSES (1ULL << 56)

struct hardware_state hardware;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hardware_stack);
} hardware_stacks SEC(".maps");

static __always_inline struct hardware_stack *own_hardware_stack(void)
{
	return bpf_map_lookup_elem(&hardware_stacks, &(__u32){0});
}

/*
 * Only the timer measures time. It adds that to a balance, from which each stack of records takes
 * its weight, so the weights add up to the real time however many stacks come.
 */
static __always_inline void deposit_time(__u64 ns)
{
	atomic_add(hardware.ticks, 1);
	atomic_add(hardware.unclaimed_ns, ns);
}

static __always_inline __u64 claim_time(void)
{
	__s64 balance = READ_ONCE(hardware.unclaimed_ns) + hardware.planned_ns * CLAIMS_PER_BALANCE;
	__u64 share = balance > 0 ? (__u64)balance / CLAIMS_PER_BALANCE : 0;

	atomic_add(hardware.unclaimed_ns, -share);
	return share;
}

static __always_inline bool is_user_address(__u64 address)
{
	return address != 0 && address < END_OF_USER_ADDRESSES;
}

/*
 * Entries on a mispredicted path, or to or from the kernel. They interrupt a run without ending it.
 */
static __always_inline bool is_off_path(const struct hardware_entry *entry)
{
	return ENTRY_ON_WRONG_PATH(entry->flags) || (__s64)(entry->from | entry->to) < 0;
}

static __always_inline bool is_branch(const struct hardware_entry *entry)
{
	return is_user_address(entry->from) && is_user_address(entry->to) &&
	       !ENTRY_ABORTED(entry->flags) && ENTRY_TYPE(entry->flags) <= LAST_BRANCH_TYPE;
}

struct stack_walk {
	struct batch batch;
	struct hardware_stack *stack;
	__u64 entry_count;
};

/*
 * Turns one entry into a record, starting with the oldest. That one only says where the first run
 * starts.
 */
static long convert_entry(__u32 step, struct stack_walk *walk)
{
	struct hardware_stack *stack = walk->stack;
	__u64 index = walk->entry_count - 1 - step, start = stack->last_target;
	__u64 next = stack->record_count;

	barrier_var(index);
	barrier_var(next);
	if (index >= MAX_HARDWARE_RECORDS || next >= MAX_HARDWARE_RECORDS)
		return 1;

	const struct hardware_entry *entry = &stack->entries[index];
	if (is_off_path(entry))
		return 0;
	if (!is_branch(entry)) {
		atomic_add(statistics.invalid_records, 1);
		stack->last_target = 0;
		return 0;
	}
	stack->last_target = entry->to;
	if (!start)
		return 0;

	/*
	 * The kernel drops some entries, such as a signal's, without leaving a mark. A source far
	 * from the last target shows such a gap.
	 */
	bool has_run = entry->from - start < LONGEST_RUN;
	stack->records[next] = (struct branch_record){
		.start = has_run ? start : 0,
		.from = entry->from,
		.to = entry->to,
		.kind = BRANCH_UNKNOWN + ENTRY_TYPE(entry->flags),
		.mispredicted = ENTRY_MISPREDICTED(entry->flags),
	};
	stack->record_count++;
	/*
	 * If the event counts branches, a long run is no more likely to be seen than a short one,
	 * so all count as the same length.
	 */
	stack->instructions += has_run && !hardware.counts_branches
				       ? (entry->from - start) / BYTES_PER_INSTRUCTION + 1
				       : INSTRUCTIONS_PER_RUN;
	return 0;
}

static long count_record(__u64 index, struct stack_walk *walk)
{
	barrier_var(index);
	if (index >= MAX_HARDWARE_RECORDS)
		return 1;

	const struct count_key key = branch_key(&walk->batch, &walk->stack->records[index]);

	count_branch(&walk->batch, &key, hash_key(&key));
	return 0;
}

/*
 * Skylake sometimes repeats the entry before the newest in its place. A true loop of one branch
 * looks the same, and loses nothing, as its other records then weigh more.
 */
static __always_inline bool has_doubled_entry(const struct hardware_stack *stack)
{
	return stack->entries[0].from == stack->entries[1].from &&
	       stack->entries[0].to == stack->entries[1].to;
}

/*
 * `bytes` is what bpf_read_branch_records() returned. If the interrupt skidded into the kernel,
 * `skidded_from` is where the thread left user code; otherwise it is 0.
 */
static __always_inline void count_hardware_stack(struct hardware_stack *stack, long bytes,
						 __u64 space, __u64 skidded_from)
{
	struct stack_walk walk = {.batch.space = space, .stack = stack};
	__u32 depth = bytes > 0 ? (__u64)bytes / sizeof(struct hardware_entry) : 0;

	walk.entry_count = depth;
	stack->record_count = stack->last_target = stack->instructions = 0;
	if (depth > hardware.deepest)
		hardware.deepest = depth;
	bpf_loop(depth - (depth > 1 && has_doubled_entry(stack)), convert_entry, &walk, 0);

	/*
	 * After a context switch the records may still be the last thread's, as the kernel wipes
	 * them only after the next thread has become current.
	 */
	if (!stack->record_count ||
	    (skidded_from && skidded_from - stack->last_target >= LONGEST_RUN)) {
		atomic_add(statistics.samples_without_records, 1);
		return;
	}
	/*
	 * A stack is short after a context switch. Its missing entries still count as instructions,
	 * or its few records would weigh too much.
	 */
	if (depth < hardware.depth)
		stack->instructions += (hardware.depth - depth) * INSTRUCTIONS_PER_RUN;

	const struct count_key sample = {0, 0, space, DETAIL_SAMPLE | DETAIL_OF_STACK};
	__u64 ns = claim_time();

	atomic_add(hardware.stacks, 1);
	if (!ns)
		return;
	walk.batch.weight = record_weight(ns, stack->instructions);
	walk.batch.id = bpf_get_prandom_u32();
	walk.batch.half = counting_begin();
	bpf_loop(stack->record_count, count_record, &walk, 0);
	count_add(walk.batch.half, &sample, ns);
	counting_end(walk.batch.half);
	atomic_add(statistics.samples, 1);
}
