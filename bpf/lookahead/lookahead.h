/*
 * Look-ahead: interprets the instructions that a stopped thread is about to run, and records the
 * branches that it will take. docs/look-ahead.md explains it.
 *
 *	struct lookahead *la = lookahead_state();
 *
 *	lookahead_begin(la, regs, thread_pointer());
 *	lookahead_read_thread(la);
 *	lookahead_advance(la, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
 *	lookahead_finish(la);
 *	... la->records, la->record_count, la->instructions, la->stop ...
 */
#pragma once

#include "execute.h"

#ifdef __bpf__

#include "lookahead/thread.h"

/*
 * One state for each CPU, since a per-CPU map's values are too small. The loader must set
 * max_entries to the number of possible CPUs.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE); /* This aligns the states to a page. */
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct lookahead);
} lookahead_states SEC(".maps");

/*
 * Returns this CPU's state. Programs on perf events do not nest, so nothing else uses it until the
 * caller returns.
 */
INLINE struct lookahead *lookahead_state(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&lookahead_states, &cpu);
}

#endif

ROUTINE int reset_trace(struct lookahead *la, __u64 thread_base)
{
	if (!la)
		return 0;
	la->record_count = la->instructions = 0;
	la->stop = STOP_LENGTH;
	la->cursor = 0;
	forget_memory(la);
	forget_blocks(la);
	la->unknown_registers = 0;
	for (int i = 0; i <= TEMPORARY_B; i++)
		la->registers[i].unknown = 0;
	la->registers[THREAD_POINTER] = known(thread_base);
	la->clock = la->processor = la->float_control = unknown_value();
	/* The kernel leaves these in the CPU during an interrupt, out of a BPF program's reach. */
	for (int i = 0; i < VECTOR_COUNT; i++)
		la->vectors[i].unknown = ALL_BITS;
	return 0;
}

INLINE void lookahead_begin(struct lookahead *la, const struct pt_regs *regs, __u64 thread_base)
{
	reset_trace(la, thread_base);
	machine_begin(la, regs);
	la->run_start = la->ip;
}

static long run_round(__u32 index __attribute__((unused)), struct repetition *repetition)
{
	struct lookahead *la = repetition->la;

	if (la->stop != STOP_LENGTH)
		return 1;
	if (run_uops(la))
		return 0;
	if (!la->cursor)
		return 1;
	run_machine_uop(la);
	return 0;
}

/*
 * Runs until the trace has `limit` instructions in all, or ends. It may be called again with a
 * higher limit. An instruction that ends a trace does not count, and may leave the state half
 * changed.
 */
INLINE void lookahead_advance(struct lookahead *la, __u32 limit)
{
	la->limit = limit < LOOKAHEAD_MAX_INSTRUCTIONS ? limit : LOOKAHEAD_MAX_INSTRUCTIONS;
	repeat(la, 2 * LOOKAHEAD_MAX_INSTRUCTIONS, run_round);
}

/* Adds the record for the instructions after the last taken branch, if there are any. */
ROUTINE int lookahead_finish(struct lookahead *la)
{
	if (la && la->ip != la->run_start)
		record_branch(la, la->last_ip, 0, BRANCH_NONE);
	return 0;
}
