/* Turns A64 instructions into micro-operations. */
#pragma once

#include "scalable.h"
#include "translate_branches.h"
#include "translate_integers.h"
#include "translate_memory.h"

/* The `brk #5` that Linux puts in place of a probed instruction. */
#define UPROBE_BREAKPOINT 0xd42000a0

/* Returns the instruction that a probe hides, or the breakpoint if that is not yet known. */
ROUTINE __u64 uncover_breakpoint(struct lookahead *la)
{
	__u64 word = 0;

	if (!la)
		return 0;
	NO_UNROLL
	for (__u64 i = 0; i < INSTRUCTION_SIZE; i++) {
		int byte = LOOKAHEAD_HIDDEN_BYTE(la, address_being_decoded(la) + i);

		if (byte < 0)
			return UPROBE_BREAKPOINT;
		word |= opaque(byte) << 8 * i;
	}
	return word;
}

INLINE int translate_vector_instruction(struct lookahead *la, __u64 word)
{
	/* `mov` between whole registers is encoded as an `orr` of one with itself. */
	if (matches(word, 0xbfe0fc00, 0x0ea01c00) && rn(word) == rm(word)) {
		emit_vector_uop(la, UOP_VECTOR_MOVE, rd(word), address_head(ZERO, rn(word), 0),
				8 << bit(word, 30), 0);
		return 0;
	}
	return leave_to_machine(la, word,
				matches(word, 0x50000000, 0x10000000) ? OP_FLOAT : OP_NEON);
}

/* Bits 28 to 25 choose among the main groups of the encoding. */
INLINE int translate_word(struct lookahead *la, __u64 word)
{
	if (matches(word, 0x0a000000, 0x08000000))
		return translate_access(la, word);
	if (matches(word, 0x1c000000, 0x10000000))
		return translate_with_immediate(la, word);
	if (matches(word, 0x1c000000, 0x14000000))
		return translate_branch(la, word);
	if (matches(word, 0x0e000000, 0x0a000000))
		return translate_with_registers(la, word);
	if (matches(word, 0x0e000000, 0x0e000000))
		return translate_vector_instruction(la, word);
	if (matches(word, 0x1e000000, 0x04000000))
		return translate_scalable(la, word);
	return word >> 16 ? refuse(la) : emit_stop(la, STOP_FAULT); /* The latter is udf. */
}

/* Adds the instruction at la->builder.offset to the block, and returns the offset of its end. */
ROUTINE __u64 translate_instruction(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 word = (__u32)code_at(la, 0);

	la->builder.is_ended = false;
	if (rarely(word == UPROBE_BREAKPOINT))
		word = uncover_breakpoint(la);
	if (rarely(la->ip % INSTRUCTION_SIZE))
		emit_stop(la, STOP_FAULT);
	else
		translate_word(la, opaque(word));
	return la->builder.offset + INSTRUCTION_SIZE;
}
