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
#define USABLE_LINES (LINE_COUNT - 1) /* The last is for code that must be put together. */
#define VECTOR_COUNT 32

/* The first four index the truth tables of conditions. A subtraction's carry is its borrow. */
enum flag {
	FLAG_CARRY = 1 << 0,
	FLAG_ZERO = 1 << 1,
	FLAG_SIGN = 1 << 2,
	FLAG_OVERFLOW = 1 << 3,
	FLAG_PARITY = 1 << 4,
	ALL_FLAGS = (1 << 5) - 1,
	RESULT_FLAGS = FLAG_ZERO | FLAG_SIGN | FLAG_PARITY,
};

/* The lines of the target's memory that the trace has touched, with its stores applied. */
struct memory {
	__u16 buckets[LINE_COUNT]; /* The newest line of each, plus 1. */
	__u64 used;
	struct line {
		__u64 start;
		__u32 older; /* The next line of the same bucket, plus 1. */
		__u32 holds_code;
	} lines[LINE_COUNT];
	__u8 unknown[POOL_SIZE / 8 + 64]; /* A bit for each byte of the pool. */
	__u8 pool[POOL_SIZE + 2 * VECTOR_SIZE] LINE_ALIGNED;
};

/* The block that is being decoded. */
struct draft {
	__u64 position; /* Of its code, in the pool. */
	__u64 known;	/* How many bytes of that it may use. */
	__u64 offset;	/* Of the instruction in hand. */
	__u64 slot;	/* For the next micro-operation. */
	__u64 starts;
	__u8 is_ended;
};

/* It must be all zeros before the first trace. What is used most lies where BPF reaches it
 * directly. */
struct lookahead {
	/* The results, with `records`. */
	__u32 record_count;
	__u32 instructions;
	__u32 stop; /* enum stop_reason; STOP_LENGTH while the trace runs. */

	__u32 limit;
	__u64 owner; /* The caller's own, for its hooks. */

	/* While a block runs, `ip` stays at its start, and `instructions` includes all of it. */
	__u64 ip;
	__u64 last_ip;		 /* Of the last instruction that ran. */
	__u64 run_start;	 /* Where the last taken branch led. */
	__u64 block;		 /* Its slot. */
	__u64 unknown_registers; /* A bit for each that has an unknown bit. */
	__u16 cursor;		 /* The slot of the next micro-operation, or 0 between blocks. */
	__u8 has_changed_code;

	__u8 flags, unknown_flags; /* enum flag */
	__u8 parity_byte;	   /* The parity flag is worked out from this, on demand. */

	/* The caller may set these after lookahead_begin(), which makes them unknown. */
	struct value clock;	    /* The CPU's counter of time, as the trace begins. */
	struct value processor;	    /* What the thread finds when it asks where it runs. */
	struct value float_control; /* The machine's register of rounding modes. */

	/* Scratch space of the instruction in hand. */
	struct value address, left, right, result;
	__u64 next_ip;
	__u64 loaded_unknown;		  /* The second result of the routines that load a value. */
	struct vector transfer;		  /* What memory_read() gives and memory_write() takes. */
	__u8 transfer_slack[VECTOR_SIZE]; /* Takes the excess when two lines are joined. */
	struct draft draft;

	MACHINE_STATE

	struct vector vectors[VECTOR_COUNT];
	struct value registers[REGISTER_COUNT];
	/*
	 * For lines of data without an unknown byte, by address: the address less the position in
	 * the pool. They span as much as the pool, so another line's entry leads outside it.
	 */
	__u64 shortcuts[LINE_COUNT];
	struct block_cache cache;
	struct memory memory;

	/* An instruction makes at most one, so they never run out. */
	struct branch_record records[LOOKAHEAD_MAX_INSTRUCTIONS];

	LOOKAHEAD_EXTRA_STATE
};

/* Ends the trace before the instruction in hand. The first reason stands. */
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

/* Closes the straight run that ends with the instruction at `from`. */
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

/* An undisturbed thread is taken to run an instruction in each tick. */
INLINE struct value read_clock(const struct lookahead *la)
{
	return value_add(la->clock, known(la->instructions));
}
