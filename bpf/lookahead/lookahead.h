/*
 * Look-ahead: interprets the instructions that a stopped thread is about to run, and records the
 * branches that it will take. docs/look-ahead.md explains it.
 *
 *	struct lookahead *la = lookahead_state();
 *
 *	lookahead_run(la, regs, fs_base, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
 *	... la->records, la->record_count, la->instructions, la->stop ...
 */
#pragma once

#include "quick.h"
#include "step.h"

#ifdef __bpf__

/*
 * One state for each CPU, since a per-CPU map's values are too small. The loader must set
 * max_entries to the number of possible CPUs.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct lookahead);
} lookahead_states SEC(".maps");

/* This CPU's. Programs on perf events do not nest, so it is theirs until they return. */
INLINE struct lookahead *lookahead_state(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&lookahead_states, &cpu);
}

#else

#include "vmlinux/x86.h"

#endif

/* The code segment of 32-bit code. */
#define COMPATIBILITY_SEGMENT 0x23

/* Reads field by field, at constant offsets, since `regs` may be a program's context. */
INLINE void copy_registers(struct lookahead *la, const volatile struct pt_regs *regs)
{
	__u64 *to = la->registers;

	to[0] = regs->ax, to[1] = regs->cx, to[2] = regs->dx, to[3] = regs->bx;
	to[4] = regs->sp, to[5] = regs->bp, to[6] = regs->si, to[7] = regs->di;
	to[8] = regs->r8, to[9] = regs->r9, to[10] = regs->r10, to[11] = regs->r11;
	to[12] = regs->r12, to[13] = regs->r13, to[14] = regs->r14, to[15] = regs->r15;
	la->ip = regs->ip;
}

ROUTINE int reset_trace(struct lookahead *la, __u64 rflags, __u64 code_segment)
{
	if (!la)
		return 0;
	la->record_count = la->instructions = 0;
	la->stop = STOP_LENGTH;
	la->run_start = la->ip;
	forget_memory(la);
	la->cache.entries[0].action.operation = Q_UNDECODED;
	la->registers[ZERO] = 0;

	set_low_rflags(la, known(rflags));
	set_flag(la, FLAG_OVERFLOW, bit_of(known(rflags), RFLAGS_OVERFLOW));
	la->backward = rflags >> RFLAGS_DIRECTION & 1;
	la->unknown_registers = 0;
	for (int i = 0; i < 16; i++)
		la->unknown_bits[i] = 0;
	/* The kernel leaves these in the CPU during an interrupt, out of a BPF program's reach. */
	for (int i = 0; i < 32; i++)
		la->vectors[i].unknown = ALL_BITS;
	for (int i = 0; i < 8; i++)
		la->masks[i].unknown = ALL_BITS;

	/* The thread is being single-stepped, perhaps through a probe's copy of an instruction. */
	if (rflags >> RFLAGS_TRAP & 1)
		stop_trace(la, STOP_BREAKPOINT);
	if ((__u16)code_segment == COMPATIBILITY_SEGMENT)
		stop_trace(la, STOP_UNMODELLED);
	return 0;
}

INLINE void lookahead_begin(struct lookahead *la, const struct pt_regs *regs, __u64 fs_base)
{
	copy_registers(la, regs);
	la->fs_base = fs_base;
	reset_trace(la, regs->flags, regs->cs);
}

INLINE bool trace_is_over(const struct lookahead *la)
{
	return la->stop != STOP_LENGTH || la->instructions >= la->limit;
}

static long run_round(__u32 index __attribute__((unused)), struct repetition *repetition)
{
	struct lookahead *la = repetition->la;

	if (trace_is_over(la))
		return 1;
	if (run_quickly(la))
		step_instruction(la);
	return 0;
}

/* Runs until the trace has `limit` instructions in all, or ends. */
INLINE void lookahead_advance(struct lookahead *la, __u32 limit)
{
	la->limit = limit < LOOKAHEAD_MAX_INSTRUCTIONS ? limit : LOOKAHEAD_MAX_INSTRUCTIONS;
	repeat(la, LOOKAHEAD_MAX_INSTRUCTIONS, run_round);
}

/* Adds the record for the instructions after the last taken branch, if there are any. */
ROUTINE int lookahead_finish(struct lookahead *la)
{
	if (la && la->ip != la->run_start)
		record_branch(la, la->last_ip, 0, BRANCH_NONE);
	return 0;
}

/* Runs one trace of at most `limit` instructions from a thread's user registers. */
INLINE void lookahead_run(struct lookahead *la, const struct pt_regs *regs, __u64 fs_base,
			  __u32 limit)
{
	lookahead_begin(la, regs, fs_base);
	lookahead_advance(la, limit);
	lookahead_finish(la);
}
