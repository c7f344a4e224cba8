/* What a probe observes when its instruction is about to run. */
#pragma once

#include "fixed_types.h"

enum site_flags {
	SITE_RETURN_ADDRESS = 1 << 0, /* Tally hits by the function's return address. */
	SITE_CONDITION = 1 << 1,      /* A conditional jump: count how often it is taken. */
	SITE_OPERAND = 1 << 2,	      /* Tally hits by the value of `operand`, as an address. */
	/* The flags below are used only for calling contexts. */
	SITE_ENTRY = 1 << 3,
	SITE_LOOP_HEAD = 1 << 4, /* An entry that is also the top of a loop. */
	SITE_TAIL_JUMP = 1 << 5,
	SITE_LOOP_JUMP = 1 << 6, /* A tail jump that is no call if it stays in its function. */
	SITE_JUMP_THROUGH_STUB =
		1 << 7, /* Its target is the pointer that a PLT stub jumps through. */
};

/* Registers have the numbers that instructions use for them, which are all below 32. */
#define OPERAND_NO_REGISTER 32
#define OPERAND_SITE_ADDRESS 33 /* As a base: where the probed instruction is. */

/* base + index * scale + displacement, or the 8 bytes at that address. */
struct probe_operand {
	__s32 displacement;
	__u8 base, index, scale;
	__u8 is_memory;
};

struct probe_site {
	__u64 address;
	struct probe_operand operand;
	__u32 stack_offset; /* How far the stack has grown since the function was entered. */
	__u32 condition; /* Of a conditional jump, as the machine's condition_holds() takes it. */
	__s32 target_distance; /* For a direct tail jump. */
	__u8 jump_distance;    /* From the probed instruction to the tail jump. */
	__u8 flags;
};
