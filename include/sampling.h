/* What the sampler's BPF programs and user space share. */
#pragma once

#include "branch_record.h"
#include "cycle_clock.h"

/*
 * The detail of a count_key. For a branch record, `from` and `to` are the branch's and the number
 * is the length of the run before it. For a sample, `from` is where the thread was, the number is
 * why its trace stopped, and the weight is the CPU time that it stands for. For a sample in the
 * kernel, `from` lies in the instruction by which the thread got there.
 */
#define DETAIL_KIND_MASK 0xf
#define DETAIL_MISPREDICTED (1 << 4)
#define DETAIL_HAS_RUN (1 << 5)
#define DETAIL_SAMPLE (1 << 6)
#define DETAIL_IN_KERNEL (1 << 7)
#define DETAIL_NUMBER_SHIFT 8

/*
 * A sample has no kind of branch, so it uses those bits. With hardware records, a timer's sample
 * gives only time, and the hardware's gives none.
 */
#define DETAIL_UNTRACED (1 << 0)
#define DETAIL_OF_STACK (1 << 1)

/*
 * A reading of one of the program's own counters, which has this in place of a kind of branch.
 * `from` is the instruction that adds to it, and `to` says what the weight is.
 */
#define DETAIL_COUNTER DETAIL_KIND_MASK

enum counter_part {
	COUNTER_FOUND,	/* 1 for a word just taken for a counter; see also rule_out(). */
	COUNTER_RISE,	/* How much the counter rose from one trace that saw it to the next. */
	COUNTER_WEIGHT, /* The weight of the additions in the first of those two traces. */
};

/* System registers that arm64 programs read, and that never change. x86-64 has none. */
struct cpu_constants {
	__u64 clock_frequency, zero_block_id;
};

struct sampler_settings {
	__u64 wanted_period_ns;
	__u64 interrupt_ns;
	struct cycle_clock clock;
	struct cpu_constants cpu;
};

struct sampler_statistics {
	__u64 ticks;   /* Interrupts of the targets that were not dropped at random. */
	__u64 samples; /* Traces and hardware's stacks. */
	__u64 instructions;
	__u64 sampled_ns;		  /* The CPU time that the ticks stand for. */
	__u64 cost_ns, interrupt_cost_ns; /* The first includes the second. */
	__u64 invalid_records;
	__u64 samples_without_records;
};
