/* Micro-operations: what a machine's decoder yields, and all that the core runs. */
#pragma once

#include "platform.h"

/* The registers that are not the machine's own, whose numbers are lower. */
enum core_register {
	ZERO = 32,
	BLOCK_END, /* The address after the block that is running. */
	THREAD_POINTER,
	DISCARDED, /* Takes the results that nobody wants. */
	/* These carry values from one micro-operation of an instruction to the next. */
	TEMPORARY_ADDRESS,
	TEMPORARY_A,
	TEMPORARY_B,
	/* As many as a byte can name, so that the verifier asks for no check. */
	REGISTER_COUNT = 256
};

/*
 * The decoder has settled the kind and size of each operand. A is the register `a`, and B is the
 * register `b` plus `immediate`, one of which is zero. An address is A + (the register `b` <<
 * variant) + immediate. A result is cut to `size` bytes, and replaces the whole register `to`.
 */
enum uop_code {
	UOP_LOAD,  /* From the address. */
	UOP_STORE, /* The register `to`, at the address. */
	/* For these, A must be the stack pointer. */
	UOP_POP,  /* From a stack whose top is the register `b`. */
	UOP_PUSH, /* B. */

	/* These end a block. The variant of the first three is an enum branch_kind. */
	UOP_FIRST_END,
	UOP_RETURN = UOP_FIRST_END, /* Pops, drops `immediate` more bytes, and jumps to `to`. */
	UOP_CALL,		    /* Pushes the block's end, and jumps to B. */
	UOP_JUMP,		    /* To B. */
	UOP_FALL_THROUGH,
	UOP_BRANCH, /* By `immediate` from the block's end, if the condition in the variant holds.
		     */

	UOP_MOVE,    /* B. A must be zero. */
	UOP_ADDRESS, /* The address itself. */

	/* These set the flags. */
	UOP_SUM, /* The variant is 1 if it subtracts B. */
	UOP_AND,
	UOP_OR,
	UOP_XOR,

	UOP_FIRST_UNCOMMON,
	UOP_SHIFT = UOP_FIRST_UNCOMMON, /* The variant is an enum shift. */
	UOP_SUM_KEEPING_CARRY,

	/* These leave the flags alone. */
	UOP_EXTEND, /* A move, with B's sign in as many of its top bits as the variant says. */
	UOP_MERGE,  /* The whole of A, with B in `size` bytes from the bit in the variant on. */
	UOP_SELECT, /* B if the condition in the variant holds, else A. */

	UOP_FIRST_RARE,
	UOP_QUIET_SHIFT = UOP_FIRST_RARE,
	UOP_INVERT, /* A move, with every bit changed. */

	/* These set the flags. */
	UOP_SUM_WITH_CARRY,
	UOP_MULTIPLY,

	/* These end a block. */
	UOP_MACHINE, /* Has the machine run the struct instruction that follows, on the address. */
	UOP_STOP,    /* The variant is an enum stop_reason. */

	/* These move `size` bytes, and clear the rest of the first `spare` of vector `to`. */
	UOP_FIRST_VECTOR,
	UOP_VECTOR_LOAD = UOP_FIRST_VECTOR,
	UOP_VECTOR_STORE,
	UOP_VECTOR_MOVE, /* From vector `b`. */

	/* The rest exist only where the machine sets HAS_QUIET_UOPS. */
	UOP_VECTOR_FROM_REGISTER, /* A vector move of 8 bytes, from the register `b`. */

	/* These leave the flags alone. For the first five, B is shifted left by the variant. */
	UOP_FIRST_QUIET,
	UOP_QUIET_AND = UOP_FIRST_QUIET,
	UOP_QUIET_OR,
	UOP_QUIET_XOR,
	UOP_QUIET_SUBTRACT,
	UOP_QUIET_MULTIPLY,
	UOP_FIELD, /* A, shifted left by the variant and then right by `immediate`. */
	UOP_SIGNED_FIELD,

	/*
	 * These end a block. They test the bits of A that remain after a shift right by the variant
	 * and a shift left by `spare`, and branch as UOP_BRANCH does.
	 */
	UOP_BRANCH_IF_ZERO,
	UOP_BRANCH_IF_NONZERO,

	UOP_INVERT_CARRY,
	UOP_FLAGS_IF_ZERO, /* If A, which is 0 or 1, is 0, the flags become `immediate`. */
};

struct uop {
	__u8 code;
	__u8 to, a, b;
	__u8 variant;
	__u8 size;
	__u8 spare;  /* The bits of a word above `size`. */
	__u8 offset; /* Of its instruction, in the block's code. */
	__u64 immediate;
} __attribute__((may_alias));

/* What follows a micro-operation. */
enum outcome {
	TO_NEXT_UOP,
	TO_NEXT_BLOCK,
	TO_CALLER, /* The trace has ended, or the cursor is at a UOP_MACHINE. */

	/* After these it has changed nothing. */
	DECLINED, /* It has no short way. */
	MISSED,	  /* It would have one, if la->address had a shortcut. */
	AGAIN,
};

INLINE bool uop_stores(__u64 code)
{
	return code == UOP_STORE || code == UOP_PUSH || code == UOP_CALL;
}

/* The first 8 bytes of a micro-operation are its head, in which a field begins at this bit. */
#define UOP_BIT(field) (8 * offsetof(struct uop, field))

#define BLOCK_CODE_SIZE 48
#define BLOCK_INSTRUCTIONS 16
#define UOPS_PER_INSTRUCTION 6

/* A run of straight code. It takes one slot of the cache, and its micro-operations follow. */
struct block {
	__u64 ip;
	__u64 size : 8, instructions : 8;
	__u64 starts : BLOCK_CODE_SIZE; /* A bit for each byte that begins an instruction. */
} __attribute__((may_alias));

/* A slot is named by its distance from the first, in bytes. */
#define SLOT_SIZE sizeof(struct uop)
#define CACHE_SIZE (1 << 16)
#define CACHE_BUCKETS (1 << 11)

/* It starts again with each trace, after each store to code, and when it is full. */
struct block_cache {
	__u16 buckets[CACHE_BUCKETS]; /* The slot of a block, or 0. */
	__u8 slots[CACHE_SIZE + UOPS_PER_INSTRUCTION * SLOT_SIZE] LINE_ALIGNED;
};
