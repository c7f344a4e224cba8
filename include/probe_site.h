/* What a probe is to observe when its instruction is about to run. */
#pragma once

#include "fixed_types.h"

enum site_flags {
	SITE_RETURN_ADDRESS = 1 << 0, /* Tally hits by the word at stack_offset. */
	SITE_CONDITION = 1 << 1,      /* A conditional jump: count how often it is taken. */
	SITE_OPERAND = 1 << 2,	      /* Tally hits by the value of `operand`, as an address. */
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
	__u8 flags;
	__u8 condition; /* The low four bits of the jump's opcode. */
};
