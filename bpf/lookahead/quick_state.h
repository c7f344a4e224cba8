/* The decoded instructions that the quick path keeps during a trace. */
#pragma once

#include "platform.h"

#define QUICK_CAPACITY 1024
#define QUICK_BUCKETS 1024

enum quick_operation {
	Q_GENERAL,   /* Left to the general path. */
	Q_UNDECODED, /* Not an instruction: the code at `ip` is elsewhere in the cache, if at all.
		      */
	Q_JUMP,
	Q_CALL,
	Q_CONDITIONAL_JUMP,
	Q_LAST_OF_BLOCK = Q_CONDITIONAL_JUMP,
	Q_MOVE,
	Q_SUM,
	Q_LOGIC,
	Q_ADDRESS,
	Q_INCREMENT,
	Q_NEGATE,
	Q_SHIFT,
	Q_MULTIPLY,
	Q_CONDITIONAL_MOVE,
	Q_SET,
	Q_VECTOR_MOVE,
	Q_VECTOR_CLEAR,
};

/* What an opcode does, whatever its operands. */
struct quick_action {
	__u8 operation;
	__u8 variant; /* quick_opcodes.h says what it means to each operation. */
	__u8 needs;   /* enum flag */
	__s8 stack;   /* Added to the stack pointer. */
} __attribute__((aligned(4)));

/* What the operand-size prefixes choose, all in bytes. */
struct quick_widths {
	__u8 size; /* 0 leaves the instruction to the general path. */
	__u8 immediate;
	__u8 accessed; /* In memory. */
	__u8 written;  /* Of the result. */
} __attribute__((aligned(4)));

/* Its source is a register plus `immediate`; an operand in memory is the register LOADED. */
struct quick_instruction {
	__u64 ip;
	__u64 immediate;
	__u64 displacement;
	struct quick_action action;
	struct quick_widths widths;
	__u8 base, index, scale;
	__u8 destination, source;
	__u8 replaced; /* Bytes of the destination: those beyond widths.written become 0. */
	__u8 stores;
	__u8 length;
};

/* Blocks of straight code, one after the other. Entry 0 stands for wherever a jump has led. */
struct quick_cache {
	__u64 used;
	__u64 cursor;		      /* Likely to be the next instruction. */
	__u16 buckets[QUICK_BUCKETS]; /* Never cleared: an entry's `ip` tells whether it fits. */
	struct quick_instruction entries[QUICK_CAPACITY];
};

INLINE void forget_decoded_code(struct quick_cache *cache)
{
	cache->used = 1;
}
