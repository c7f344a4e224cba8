/* The few A64 instructions with which functions build their frames and hand on their results. */
#pragma once

#include "machine/arm64/word.h"

/* A 64-bit `add` or `sub` of a constant, or a `mov` to or from the stack pointer. */
static inline bool a64_adds_constant(uint32_t word, int64_t *addend)
{
	*addend = a64_bits(word, 21, 10) << (a64_bit(word, 22) ? 12 : 0);
	*addend *= a64_bit(word, 30) ? -1 : 1;
	return a64_is(word, 0xbf800000, 0x91000000);
}

/* A load or store of one register or a pair, at a constant distance from the base register. */
struct a64_access {
	int64_t offset;
	int64_t writeback; /* What it adds to the base register. */
	/* The whole integer registers that it moves. Any other kind of register is A64_ZERO. */
	unsigned registers[2];
	bool is_load;
};

/* False if the instruction is no such access. */
bool a64_decode_access(uint32_t word, struct a64_access *access);

/* paciasp, autiasp and their like change the link register, but not the address in it. */
static inline bool a64_signs_or_strips_link(uint32_t word)
{
	return a64_is(word, 0xffffff1f, 0xd503231f) || word == 0xd50320ff;
}
