/* The state of one trace: the simulated CPU, its view of memory, and the results. */
#pragma once

#include "branch_record.h"
#include "quick_state.h"
#include "stop_reason.h"
#include "words.h"

#define LOOKAHEAD_DEFAULT_INSTRUCTIONS 2000
#define LOOKAHEAD_MAX_INSTRUCTIONS 2048

#define LINE_SIZE 128
#define LINE_COUNT 512
#define POOL_SIZE (LINE_SIZE * LINE_COUNT)
#define VECTOR_SIZE 64
#define VECTOR_WORDS (VECTOR_SIZE / 8)

/* Where an operand is: a general register by its number, or one of the others. */
enum place {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	PLACE_AH = 16, /* Then CH, DH and BH. */
	PLACE_MEMORY = 20,
	PLACE_IMMEDIATE,
	/* Registers that only the quick path has. */
	ZERO = 24,
	LOADED,
};

/* The first four index the truth tables of conditions. AF is never known. */
enum flag {
	FLAG_CARRY = 1 << 0,
	FLAG_ZERO = 1 << 1,
	FLAG_SIGN = 1 << 2,
	FLAG_OVERFLOW = 1 << 3,
	FLAG_PARITY = 1 << 4,
	ALL_FLAGS = (1 << 5) - 1,
};

/* A set bit of `unknown` means that the same bit of `bits` means nothing. */
struct value {
	__u64 bits;
	__u64 unknown;
};

struct vector {
	union {
		__u8 bytes[VECTOR_SIZE];
		__u64 words[VECTOR_WORDS];
	};
	__u64 unknown; /* A bit for each byte. It also pads a word read from the last bytes. */
};

enum encoding {
	ENCODING_LEGACY,
	ENCODING_VEX,
	ENCODING_EVEX
};

/* The prefix that selects among the instructions of one opcode, numbered as in VEX. */
enum selector {
	SELECT_NONE,
	SELECT_66,
	SELECT_F3,
	SELECT_F2
};

struct instruction {
	__u64 next; /* Where control goes: the following instruction, until a branch is taken. */
	__u64 immediate; /* Sign-extended. */
	struct value address;
	__s8 short_displacement; /* EVEX scales it by the size of the operand. */
	__u8 length;
	__u8 prefixes; /* enum prefix */
	__u8 selector;
	__u8 encoding;
	__u8 rex; /* VEX and EVEX are translated to it. */
	__u8 map; /* 0 for one-byte opcodes, then 0F, 0F38 and 0F3A. */
	__u8 opcode;
	__u8 modrm;
	__u8 operation;
	__u8 size;		  /* Of a general operand, in bytes. */
	__u8 reg, rm, vvvv;	  /* Register numbers, with their extension bits. */
	__u8 in_memory;		  /* Whether r/m is `address`. */
	__u8 destination, source; /* enum place */
	__u8 vector_size;
	__u8 mask, zeroing, broadcast; /* EVEX */
};

/* A vector instruction's row of vector_opcodes.h. */
struct vector_form {
	__u8 operation;
	__u8 element; /* In bytes. */
	__u8 shape;   /* How much of r/m it uses. */
	__u8 traits;
};

/* The lines of the target's memory that the trace has touched, with its stores applied. */
struct memory {
	/*
	 * For lines of data without an unknown byte, by address: the address less the position in
	 * the pool. They span as much as the pool, so another line's entry leads outside it.
	 */
	__u64 shortcuts[LINE_COUNT];
	__u16 buckets[LINE_COUNT]; /* The newest line of each, plus 1. */
	__u64 used;
	struct line {
		__u64 start;
		__u32 older; /* The next line of the same bucket, plus 1. */
		__u32 holds_code;
	} lines[LINE_COUNT];
	__u8 unknown[POOL_SIZE / 8 + 64]; /* A bit for each byte of the pool. */
	__u8 pool[POOL_SIZE + 2 * VECTOR_SIZE];
};

struct lookahead {
	/* The results, with `records`. */
	__u32 record_count;
	__u32 instructions;
	__u32 stop; /* enum stop_reason; STOP_LENGTH while the trace runs. */

	__u64 owner; /* The caller's own, for its hooks. */

	__u32 limit;
	__u64 ip;
	__u64 last_ip;	 /* Of the last instruction that ran. */
	__u64 run_start; /* Where the last taken branch led. */
	__u64 fs_base;
	__u8 flags, unknown_flags; /* enum flag */
	__u8 parity_byte;	   /* PF is the parity of this, worked out on demand. */
	__u8 backward;		   /* DF */
	__u32 unknown_registers;   /* A bit for each register that has an unknown bit. */
	__u64 registers[32];
	__u64 unknown_bits[16];

	/* Scratch space of the instruction in hand. */
	struct instruction instruction;
	__u8 code[32 + 8];
	struct value left, right, result;
	__u64 loaded_unknown; /* The second result of the routines that return an operand. */
	struct vector_form form;
	struct vector first, second, outcome;
	struct vector transfer;		  /* What memory_read() gives and memory_write() takes. */
	__u8 transfer_slack[VECTOR_SIZE]; /* Takes the excess when two lines are joined. */

	struct value masks[8];
	struct vector vectors[32];
	struct memory memory;
	struct quick_cache cache;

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

/* Closes the straight run that ends with the instruction at `from`. */
INLINE void record_branch(struct lookahead *la, __u64 from, __u64 to, enum branch_kind kind)
{
	struct branch_record *record = &AT(la->records, la->record_count++);

	record->start = la->run_start;
	record->from = from;
	record->to = to;
	record->kind = kind;
	record->mispredicted = 0;
	la->run_start = to;
}

INLINE struct value known(__u64 bits)
{
	return (struct value){bits, 0};
}

INLINE struct value unknown_value(void)
{
	return (struct value){0, ALL_BITS};
}
