/* The state of one trace: the simulated CPU, its view of memory, and the results. */
#pragma once

#include "branch_record.h"
#include "hooks.h"
#include "stop_reason.h"
#include "uops.h"
#include "values.h"

/*
 * The include path chooses the machine. Its file defines MACHINE_STATE, which is its own members
 * of struct lookahead, and these constants, by which the compiler leaves out what it does not need:
 *
 * HAS_STACK_UOPS: its decoder emits UOP_PUSH, UOP_POP, UOP_CALL and UOP_RETURN.
 * HAS_QUIET_UOPS: most of its arithmetic leaves the flags alone, so its decoder emits the last
 *	group of uops.h.
 * FETCHES_STORED_CODE_AT_ONCE: a store can change the very next instruction. Otherwise a program
 *	must first run a barrier, at which the decoder ends the block.
 * ADDRESS_TAG_BITS: how many top bits of an address its loads and stores ignore.
 * UOPS_PER_CALL: how many micro-operations one call of run_uops() runs. The verifier walks through
 *	each of them, so more make a trace faster where calls are slow, and loading slower.
 */
#include "lookahead/machine_state.h"

#define LOOKAHEAD_DEFAULT_INSTRUCTIONS 2000
#define LOOKAHEAD_MAX_INSTRUCTIONS 2048

#define LINE_SIZE 256
#define LINE_COUNT 512
#define POOL_SIZE (LINE_SIZE * LINE_COUNT)
/* The last line is scratch space for code: see builder.h. */
#define USABLE_LINES (LINE_COUNT - 1)
#define VECTOR_COUNT 32

/*
 * The first four flags index the truth tables in flags.h. After a subtraction, the carry is the
 * borrow.
 */
enum flag {
	FLAG_CARRY = 1 << 0,
	FLAG_ZERO = 1 << 1,
	FLAG_SIGN = 1 << 2,
	FLAG_OVERFLOW = 1 << 3,
	FLAG_PARITY = 1 << 4,
	ALL_FLAGS = (1 << 5) - 1,
	RESULT_FLAGS = FLAG_ZERO | FLAG_SIGN | FLAG_PARITY,
};

/*
 * The trace's copy of the memory that it has touched, with its own stores applied. Memory is copied
 * in aligned lines of LINE_SIZE bytes, which lie side by side in `pool`. A byte's index in that
 * array is called its position.
 */
struct memory {
	/* A hash table by address: the newest line of a bucket, plus 1. */
	__u16 buckets[LINE_COUNT];
	__u64 used;
	struct line {
		__u64 start;
		__u32 older; /* The next line of the same bucket, plus 1. */
		__u32 holds_code;
	} lines[LINE_COUNT];
	/* A bit is set for each byte of the pool that is unknown. */
	__u8 unknown[POOL_SIZE / 8 + 64];
	__u8 pool[POOL_SIZE + 2 * VECTOR_SIZE] LINE_ALIGNED;
};

/* The decoder's progress through the block that it is building. */
struct block_builder {
	__u64 position; /* Where the block's code is in the pool. */
	__u64 known;	/* How many bytes of code are known there. */
	__u64 offset;	/* Where the current instruction begins in that code. */
	__u64 slot;	/* Where the next micro-operation goes. */
	__u64 starts;
	__u8 is_ended;
};

/*
 * The whole state must be zero before the first trace. The members that are used most come first,
 * since a BPF instruction reaches only 32 KiB from its pointer.
 */
struct lookahead {
	/* These and `records` are the results. */
	__u32 record_count;
	__u32 instructions;
	__u32 stop; /* enum stop_reason; STOP_LENGTH while the trace runs. */

	__u32 limit;
	__u64 owner; /* The caller may keep anything here for its hooks. */

	/* While a block runs, `ip` stays at its start, and `instructions` includes all of it. */
	__u64 ip;
	__u64 last_ip;		 /* The address of the last instruction that ran. */
	__u64 run_start;	 /* Where the last taken branch led. */
	__u64 block;		 /* The slot of the block that is running. */
	__u64 unknown_registers; /* A bit is set for each register that has any unknown bit. */
	__u16 cursor;		 /* The slot of the next micro-operation, or 0 between blocks. */
	__u8 has_changed_code;

	__u8 flags, unknown_flags; /* enum flag */
	__u8 parity_byte;	   /* The parity flag is worked out from this, on demand. */

	/* The caller may set these after lookahead_begin(), which makes them unknown. */
	struct value clock;	    /* The CPU's counter of time, as the trace begins. */
	struct value processor;	    /* What the thread finds when it asks where it runs. */
	struct value float_control; /* The machine's register of rounding modes. */

	/*
	 * Scratch space for the current instruction. BPF routines can pass few arguments, and have
	 * little stack.
	 */
	struct value address, left, right, result;
	__u64 next_ip;
	__u64 loaded_unknown;		  /* The second result of the routines that load a value. */
	struct vector transfer;		  /* What memory_read() gives and memory_write() takes. */
	__u8 transfer_slack[VECTOR_SIZE]; /* Takes the excess when two lines are joined. */
	struct block_builder builder;

	MACHINE_STATE

	struct vector vectors[VECTOR_COUNT];
	struct value registers[REGISTER_COUNT];
	/*
	 * A software TLB, which lets the fast path find a line without a search. It holds only
	 * lines of data that are wholly known. An entry is the line's address minus its position in
	 * the pool. It needs no tag: addresses that share an entry lie at least the pool's size
	 * apart, so the entry of another line gives a position outside the pool.
	 */
	__u64 tlb[LINE_COUNT];
	struct block_cache cache;
	struct memory memory;

	/* An instruction makes at most one record, so they never run out. */
	struct branch_record records[LOOKAHEAD_MAX_INSTRUCTIONS];

	LOOKAHEAD_EXTRA_STATE
};

/*
 * Ends the trace before the current instruction. If it has already ended, the first reason is kept.
 */
INLINE int stop_trace(struct lookahead *la, enum stop_reason reason)
{
	if (la->stop == STOP_LENGTH)
		la->stop = reason;
	return 0;
}

INLINE void set_register(struct lookahead *la, __u8 number, struct value value)
{
	la->registers[number] = value;
	la->unknown_registers =
		blend(1ULL << number % 64, smear(value.unknown), la->unknown_registers);
}

/* Records a taken branch at `from`, with the straight run of code that led to it. */
INLINE void record_branch(struct lookahead *la, __u64 from, __u64 to, enum branch_kind kind)
{
	struct branch_record *record = pinned(&AT(la->records, la->record_count++));

	record->start = la->run_start;
	record->from = from;
	record->to = to;
	record->kind = kind;
	record->mispredicted = 0;
	la->run_start = to;
}

/* Assumes that an undisturbed thread runs one instruction in each tick of the clock. */
INLINE struct value read_clock(const struct lookahead *la)
{
	return value_add(la->clock, known(la->instructions));
}
