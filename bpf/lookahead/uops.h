/*
 * A machine's decoder turns each instruction into micro-operations, or uops. They are all that the
 * core runs, so it needs to know nothing about any instruction set.
 */
#pragma once

#include "platform.h"

/* The core's own registers. The machine's general registers have the numbers below these. */
enum core_register {
	ZERO = 32,
	BLOCK_END, /* The address after the block that is running. */
	THREAD_POINTER,
	DISCARDED, /* Takes the results that nobody wants. */
	/* These carry values from one micro-operation of an instruction to the next. */
	TEMPORARY_ADDRESS,
	TEMPORARY_A,
	TEMPORARY_B,
	/* There are as many as a byte can name, so that the verifier asks for no bounds check. */
	REGISTER_COUNT = 256
};

/*
 * The decoder has already worked out the kind and size of each operand. In the comments below, A is
 * the register `a`, and B is the register `b` plus `immediate`, one of which is zero. "The address"
 * is A + (the register `b` << variant) + immediate. A result is cut to `size` bytes, and replaces
 * the whole register `to`.
 *
 * The order matters: the core finds a group of codes by comparing with its first.
 */
enum uop_code {
	UOP_LOAD,  /* Loads from the address. */
	UOP_STORE, /* Stores the register `to` at the address. */
	/* For these, A must be the stack pointer. */
	UOP_POP,  /* Pops from a stack whose top is the register `b`. */
	UOP_PUSH, /* Pushes B. */

	/* These end a block. The variant of the first three is an enum branch_kind. */
	UOP_FIRST_END,
	UOP_RETURN = UOP_FIRST_END, /* Pops, drops `immediate` more bytes, and jumps to `to`. */
	UOP_CALL,		    /* Pushes the block's end, and jumps to B. */
	UOP_JUMP,		    /* Jumps to B. */
	UOP_FALL_THROUGH,
	/* Jumps `immediate` bytes from the block's end, if the condition in the variant holds. */
	UOP_BRANCH,

	UOP_MOVE,    /* Copies B. A must be zero. */
	UOP_ADDRESS, /* Gives the address itself, and so adds without setting flags. */

	/* These set the flags. */
	UOP_SUM, /* The variant is 1 if it subtracts B. */
	UOP_AND,
	UOP_OR,
	UOP_XOR,

	UOP_FIRST_UNCOMMON,
	UOP_SHIFT = UOP_FIRST_UNCOMMON, /* The variant is an enum shift. */
	UOP_SUM_KEEPING_CARRY,

	/* These leave the flags alone. */
	UOP_EXTEND, /* Copies B, and fills as many top bits as the variant says with its sign. */
	UOP_MERGE,  /* Copies A, and puts `size` bytes of B into it at the bit in the variant. */
	UOP_SELECT, /* Gives B if the condition in the variant holds, and otherwise A. */

	UOP_FIRST_RARE,
	UOP_QUIET_SHIFT = UOP_FIRST_RARE,
	UOP_INVERT, /* Copies B with every bit inverted. */

	/* These set the flags. */
	UOP_SUM_WITH_CARRY,
	UOP_MULTIPLY,

	/* These end a block. */
	UOP_MACHINE, /* Has the machine run the next slot's struct instruction, on the address. */
	UOP_STOP,    /* Ends the trace. The variant is an enum stop_reason. */

	/* These move `size` bytes, and zero the rest of the first `replaced` of vector `to`. */
	UOP_FIRST_VECTOR,
	UOP_VECTOR_LOAD = UOP_FIRST_VECTOR,
	UOP_VECTOR_STORE,
	UOP_VECTOR_MOVE, /* Copies vector `b`. */

	/* The rest exist only where the machine sets HAS_QUIET_UOPS. */
	UOP_VECTOR_FROM_REGISTER, /* Moves 8 bytes from the register `b` into a vector. */

	/*
	 * These are called quiet because they leave the flags alone. For the first five, B is
	 * shifted left by the variant.
	 */
	UOP_FIRST_QUIET,
	UOP_QUIET_AND = UOP_FIRST_QUIET,
	UOP_QUIET_OR,
	UOP_QUIET_XOR,
	UOP_QUIET_SUBTRACT,
	UOP_QUIET_MULTIPLY,
	UOP_FIELD, /* Shifts A left by the variant, and then right by `immediate`. */
	UOP_SIGNED_FIELD,

	/*
	 * These end a block. They test the bits of A that remain after a shift right by the variant
	 * and a shift left by `excess`, and branch as UOP_BRANCH does.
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
	union {
		__u8 excess;   /* How many bits of a word lie above `size` bytes. */
		__u8 replaced; /* How many bytes of a vector are written: 16, or all. */
	};
	__u8 offset; /* Where its instruction begins, in bytes from the start of the block. */
	__u64 immediate;
} __attribute__((may_alias));

/* Where the interpreter goes on after a micro-operation. */
enum outcome {
	TO_NEXT_UOP,
	TO_NEXT_BLOCK,
	TO_CALLER, /* The trace has ended, or the cursor is at a UOP_MACHINE. */

	/* Only the fast path gives these, and it has then changed nothing. */
	NEEDS_SLOW_PATH, /* It does not handle this micro-operation. */
	TLB_MISS,	 /* The TLB has no entry for la->address. */
	RETRY,
};

INLINE bool uop_stores(__u64 code)
{
	return code == UOP_STORE || code == UOP_PUSH || code == UOP_CALL;
}

/*
 * The first 8 bytes of a micro-operation are called its head. Decoders build a head as one word,
 * because that is faster than storing each field. This gives the bit at which a field begins.
 */
#define UOP_BIT(field) (8 * offsetof(struct uop, field))

#define BLOCK_CODE_SIZE 48
#define BLOCK_INSTRUCTIONS 16
#define UOPS_PER_INSTRUCTION 6

/*
 * A block is straight code that ends at its first branch, or sooner. This header takes one slot of
 * the cache, and the block's micro-operations take the slots after it.
 */
struct block {
	__u64 ip;
	__u64 size : 8, instructions : 8;
	__u64 starts : BLOCK_CODE_SIZE; /* A bit for each byte that begins an instruction. */
} __attribute__((may_alias));

/* The cache is an array of slots, and a slot is identified by its byte offset in that. */
#define SLOT_SIZE sizeof(struct uop)
#define CACHE_SIZE (1 << 16)
#define CACHE_BUCKETS (1 << 11)

/* The cache is emptied for each trace, after each store to code, and when it is full. */
struct block_cache {
	/* A hash table of the blocks' slots, by address. 0 is none. */
	__u16 buckets[CACHE_BUCKETS];
	__u8 slots[CACHE_SIZE + UOPS_PER_INSTRUCTION * SLOT_SIZE] LINE_ALIGNED;
};
