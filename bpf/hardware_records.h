/* From the entries of bpf_read_branch_records() to counted branch records. */
#pragma once

#include "branch_counting.h"

/* The bits of struct perf_branch_entry, in the kernel's include/uapi/linux/perf_event.h. */
#define ENTRY_MISPREDICTED(flags) ((flags)&1)
#define ENTRY_ABORTED(flags) ((flags) >> 3 & 1)
#define ENTRY_TYPE(flags) ((flags) >> 20 & 0xf)
#define ENTRY_ON_WRONG_PATH(flags) (((flags) >> 24 & 3) == 1)

/* PERF_BR_UNKNOWN to PERF_BR_RET are in the order of enum branch_kind; the rest are traps. */
#define LAST_BRANCH_TYPE (BRANCH_RETURN - BRANCH_UNKNOWN)

#define LONGEST_RUN 0x10000
#define END_OF_USER_ADDRESSES (1ULL << 56)

static __always_inline bool is_user_address(__u64 address)
{
	return address != 0 && address < END_OF_USER_ADDRESSES;
}

static __always_inline bool is_valid_entry(const struct hardware_record *entry)
{
	return is_user_address(entry->from) && is_user_address(entry->to) &&
	       !ENTRY_ABORTED(entry->flags) && !ENTRY_ON_WRONG_PATH(entry->flags) &&
	       ENTRY_TYPE(entry->flags) <= LAST_BRANCH_TYPE;
}

struct stack_walk {
	struct batch batch;
	const struct hardware_stack *stack;
	__u32 depth;
};

static long count_entry(__u64 index, struct stack_walk *walk)
{
	barrier_var(index);
	if (index >= MAX_HARDWARE_RECORDS)
		return 1;

	const struct hardware_record *entry = &walk->stack->records[index];
	if (!is_valid_entry(entry)) {
		atomic_add(statistics.invalid_records, 1);
		return 0;
	}

	struct branch_record record = {
		.from = entry->from,
		.to = entry->to,
		.kind = BRANCH_UNKNOWN + ENTRY_TYPE(entry->flags),
		.mispredicted = ENTRY_MISPREDICTED(entry->flags),
	};
	/* The kernel's filters close gaps, so a neighbour need not be the branch before. */
	const struct hardware_record *older = entry + 1;
	if (index < MAX_HARDWARE_RECORDS - 1 && index + 1 < walk->depth && is_valid_entry(older) &&
	    entry->from - older->to < LONGEST_RUN)
		record.start = older->to;
	count_branch(&walk->batch, &record);
	return 0;
}

static __always_inline void count_hardware_stack(const struct hardware_stack *stack, long bytes,
						 __u64 address, __u64 space, __u64 period_ns)
{
	struct stack_walk walk = {.batch.space = space, .stack = stack};

	if (bytes < (long)sizeof(struct hardware_record)) {
		atomic_add(statistics.samples_without_records, 1);
		return;
	}
	walk.depth = (__u64)bytes / sizeof(struct hardware_record);
	walk.batch.weight = record_weight(period_ns, walk.depth * INSTRUCTIONS_PER_HARDWARE_RECORD);
	walk.batch.half = counting_begin();
	bpf_loop(walk.depth, count_entry, &walk, 0);
	count_sample(&walk.batch, address, 0, period_ns);
	counting_end(walk.batch.half);
}
