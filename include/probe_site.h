/* What a probe is to observe when its instruction is about to run. */
#pragma once

#include "fixed_types.h"

enum site_flags {
	SITE_RETURN_ADDRESS = 1 << 0, /* Tally hits by the word at stack_offset. */
	SITE_CONDITION = 1 << 1,      /* A conditional jump: count how often it is taken. */
	SITE_OPERAND = 1 << 2,	      /* Tally hits by the value of `operand`, as an address. */
	/* The rest matter only to calling contexts. */
	SITE_ENTRY = 1 << 3,
	SITE_LOOP_HEAD = 1 << 4, /* An entry that a loop also passes. */
	SITE_TAIL_JUMP = 1 << 5,
	SITE_LOOP_JUMP = 1 << 6, /* A tail jump that is no call if it stays in its function. */
	SITE_JUMP_THROUGH_STUB =
		1 << 7, /* Its target is the pointer that a PLT stub jumps through. */
};

/* Registers are numbered as in x86 encodings, rax = 0 to r15 = 15. */
#define OPERAND_NO_REGISTER 16
#define OPERAND_SITE_ADDRESS 17 /* As a base: where the probed instruction is. */

/* base + index * scale + displacement, or the 8 bytes at that address. */
struct probe_operand {
	__s32 displacement;
	__u8 base, index, scale;
	__u8 is_memory;
};

struct probe_site {
	__u64 address;
	struct probe_operand operand;
	__u32 stack_offset;
	__s32 target_distance; /* For a direct tail jump. */
	__u8 jump_distance;    /* From the probed instruction to the tail jump. */
	__u8 flags;
	__u8 condition; /* The low four bits of the jump's opcode. */
};
