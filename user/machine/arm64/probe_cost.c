/*
 * What a uprobe does to each A64 instruction (arch/arm64/kernel/probes/decode-insn.c in Linux). The
 * kernel simulates a few, and steps through a copy of any other that it does not refuse, even of
 * one that is newer than itself. So only the kinds that are known to work in a copy are allowed.
 */
#include "machine/arm64/operations.h"
#include "machine/arm64/word.h"

static bool is_simulated(uint32_t word)
{
	return a64_is(word, 0x7c000000, 0x14000000) || /* b and bl. */
	       a64_is(word, 0xff000010, 0x54000000) || /* b.cond, but not bc.cond. */
	       a64_is(word, 0x7c000000, 0x34000000) || /* cbz, cbnz, tbz and tbnz. */
	       a64_is(word, 0xffdffc1f, 0xd61f0000) || /* br and blr, without authentication. */
	       a64_is(word, 0xfffffc1f, 0xd65f0000) || /* ret, likewise. */
	       a64_is_adr(word) || a64_is_adrp(word);
}

static bool is_steppable_access(uint32_t word)
{
	switch (a64_bits(word, 29, 28)) {
	case 0: /* ld1 and its like, ldar, stlr and cas, but no exclusive access. */
		return a64_bit(word, 26) || a64_is(word, 0x01800000, 0x00800000);
	case 1: /* Loads of literals, the memory copies of FEAT_MOPS, and memory tags. */
		return false;
	default:
		return true;
	}
}

static bool is_steppable(uint32_t word)
{
	/* A signature can include the address of the instruction that makes or checks it. */
	if (a64_is(word, 0x7f800000, 0x73800000) || a64_is(word, 0xffff0000, 0xdac10000))
		return false;
	if (a64_is(word, 0x0a000000, 0x08000000))
		return is_steppable_access(word);
	return a64_is(word, 0x1c000000, 0x10000000) || /* Arithmetic with an immediate, */
	       a64_is(word, 0x0a000000, 0x0a000000) || /* on registers, or on vectors. */
	       a64_is(word, 0xffffff3f, 0xd503241f) || /* bti. */
	       word == 0xd503201f;		       /* nop. */
}

enum probe_cost arm64_probe_cost(uint32_t word)
{
	return is_simulated(word)   ? PROBE_EMULATED
	       : is_steppable(word) ? PROBE_STEPPED
				    : PROBE_NEVER;
}
