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
	/* These end a block. */
	UOP_FALL_THROUGH,
	UOP_JUMP,    /* To B. The variant is an enum branch_kind. */
	UOP_BRANCH,  /* To B, if the condition in the variant holds. */
	UOP_MACHINE, /* Has the machine run the struct instruction that follows, on the address. */
	UOP_STOP,    /* The variant is an enum stop_reason. */

	UOP_LOAD,  /* From the address. */
	UOP_STORE, /* The register `to`, at the address. */
	UOP_POP,   /* From the stack that A points to. */
	UOP_PUSH,  /* The register `to`. */

	UOP_MOVE,    /* B. A must be zero. */
	UOP_EXTEND,  /* The same, with B's sign in as many of its top bits as the variant says. */
	UOP_ADDRESS, /* The address itself. */
	UOP_INVERT,  /* The same as a move, with every bit changed. */

	/* These set the flags. */
	UOP_ADD,
	UOP_SUBTRACT,
	UOP_AND,
	UOP_OR,
	UOP_XOR,

	UOP_FIRST_RARE,
	UOP_SUM_WITH_CARRY = UOP_FIRST_RARE, /* A sum's variant is 1 if it subtracts B. */
	UOP_SUM_KEEPING_CARRY,
	UOP_MULTIPLY,
	UOP_SHIFT, /* The variant is an enum shift. */

	/* These leave the flags alone. */
	UOP_QUIET_SHIFT,
	UOP_SELECT, /* B if the condition in the variant holds, else A. */
	UOP_TEST_CONDITION,
	UOP_MERGE, /* The whole of A, with B in `size` bytes from the bit in the variant on. */

	/* These move `size` bytes, and clear the rest of the first `spare` of vector `to`. */
	UOP_FIRST_VECTOR,
	UOP_VECTOR_LOAD = UOP_FIRST_VECTOR,
	UOP_VECTOR_STORE,
	UOP_VECTOR_MOVE, /* From vector `b`. */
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

/* The first 8 bytes of a micro-operation are its head, in which a field begins at this bit. */
#define UOP_BIT(field) (8 * offsetof(struct uop, field))

#define BLOCK_CODE_SIZE 40
#define BLOCK_INSTRUCTIONS 12
#define UOPS_PER_INSTRUCTION 6

/* A run of straight code. Its micro-operations follow it in the cache. */
struct block {
	__u8 code[BLOCK_CODE_SIZE]; /* What it was decoded from. */
	__u64 starts;		    /* A bit for each byte that begins an instruction. */
	__u64 ip;
	__u32 epoch; /* When `code` was last seen at `ip`. */
	__u8 size;
	__u8 instructions;
	__u8 is_reusable; /* Whether it follows from `ip` and `code` alone. */
} __attribute__((may_alias));

#define BLOCK_SLOTS (sizeof(struct block) / sizeof(struct uop))
#define CACHE_SLOTS (1 << 15)
#define PREFETCHED_SLOTS 32
#define CACHE_BUCKETS (1 << 13)

/* Outlives a trace, and serves every process. It starts again when it is full. */
struct block_cache {
	__u16 buckets[CACHE_BUCKETS]; /* The slot of a block with its tag, or 0. */
	struct uop slots[CACHE_SLOTS + PREFETCHED_SLOTS] LINE_ALIGNED;
};
