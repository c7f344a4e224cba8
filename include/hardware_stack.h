/* What the programs that read hardware's branch records share with user space. */
#pragma once

#include "branch_record.h"

#define MAX_HARDWARE_RECORDS 64

/* A weight needs a count of instructions, which records lack, so it is estimated from these. */
#define BYTES_PER_INSTRUCTION 4
#define INSTRUCTIONS_PER_RUN 8

/* Each stack of records stands for planned_ns, plus unclaimed_ns divided by this. */
#define CLAIMS_PER_BALANCE 16

/* struct perf_branch_entry, without the bit fields. */
struct hardware_entry {
	__u64 from, to, flags;
};

struct hardware_stack {
	struct hardware_entry entries[MAX_HARDWARE_RECORDS]; /* Newest first. */
	struct branch_record records[MAX_HARDWARE_RECORDS];  /* The entries, converted. */

	/*
	 * These are not on the stack, where Linux 6.1's verifier would take their values in a
	 * loop's first round for constants.
	 */
	__u64 record_count;
	__u64 last_target;  /* Of the last branch met, or 0. */
	__u64 instructions; /* An estimate of how many the records cover. */
};

struct hardware_state {
	/* Set by user space. */
	bool is_recording;    /* While it is set, the timer does not look ahead. */
	bool counts_branches; /* The event counts branches, and not cycles. */
	__u32 depth;	      /* The entries in a full stack. */
	__u64 interrupt_ns;
	__u64 planned_ns; /* The intended time between two stacks. */

	__u64 ticks; /* Of the timer, in user code. */
	/* Time that the timer has measured and no stack has been given yet. It may be negative. */
	__s64 unclaimed_ns;
	__u64 stacks; /* Those with at least one record. */
	__u32 deepest;
};
