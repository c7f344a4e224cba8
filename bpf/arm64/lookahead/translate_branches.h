/* Decodes branches, and the system instructions that share their part of the encoding. */
#pragma once

#include "emit.h"

enum hint {
	HINT_XPACLRI = 7,
	HINT_PACIA1716 = 8,
	HINT_PACIB1716 = 10,
	HINT_AUTIA1716 = 12,
	HINT_AUTIB1716 = 14,
	HINT_AUTIAZ = 28, /* Then autiasp, autibz and autibsp. */
	HINT_AUTIBSP = 31,
	HINT_CHKFEAT = 40,
};

/* A conditional branch's micro-operation counts from the end of its block. */
INLINE int emit_conditional(struct lookahead *la, __u64 code, __u64 tested, __u64 variant,
			    __u64 excess, __u64 words)
{
	return emit_end(la, code,
			address_head(tested, BLOCK_END, variant) | excess << UOP_BIT(excess),
			(words - 1) * INSTRUCTION_SIZE);
}

INLINE void emit_link(struct lookahead *la)
{
	emit_copy(la, LINK_REGISTER, BLOCK_END, 8);
}

/* b and bl. */
INLINE int translate_direct_jump(struct lookahead *la, __u64 word)
{
	__u64 kind = BRANCH_JUMP;

	if (bit(word, 31)) {
		emit_link(la);
		kind = BRANCH_CALL;
	}
	return emit_end(la, UOP_JUMP, address_head(ZERO, ZERO, kind),
			address_being_decoded(la) + signed_field(word, 25, 0) * INSTRUCTION_SIZE);
}

/* br, blr and ret, and their forms that authenticate the target. */
INLINE int translate_indirect_jump(struct lookahead *la, __u64 word)
{
	__u64 opcode = field(word, 23, 21), authenticates = bit(word, 11);
	__u64 target = source(rn(word)), kind = BRANCH_INDIRECT_JUMP;

	if (opcode > 2)
		return emit_stop(la, STOP_FAULT);
	if (opcode == 2) {
		kind = BRANCH_RETURN;
		target = authenticates ? LINK_REGISTER : target;
	}
	/* A jump drops the tag of its target too. */
	emit_with_constant(la, UOP_QUIET_AND, TEMPORARY_A, target,
			   untagged(~(la->signature_mask & -authenticates)), 8);
	if (opcode == 1) {
		emit_link(la);
		kind = BRANCH_INDIRECT_CALL;
	}
	return emit_end(la, UOP_JUMP, address_head(ZERO, TEMPORARY_A, kind), 0);
}

/*
 * Hints do nothing, bti among them, except for those of pointer authentication. A return address
 * is left unsigned: its signature only travels to the stack and back to be stripped, and unknown
 * bytes on the stack would slow every access near them.
 */
INLINE int translate_hint(struct lookahead *la, __u64 word)
{
	const __u64 x17 = 17;

	switch (field(word, 11, 5)) {
	case HINT_XPACLRI:
	case HINT_AUTIAZ ... HINT_AUTIBSP:
		return emit_strip(la, LINK_REGISTER, LINK_REGISTER);
	case HINT_AUTIA1716:
	case HINT_AUTIB1716:
		return emit_strip(la, x17, x17);
	case HINT_PACIA1716:
	case HINT_PACIB1716:
		/* The routine signs the register in the Rd field. */
		return leave_to_machine(la, x17, OP_SIGN_POINTER);
	case HINT_CHKFEAT:
		return refuse(la);
	default:
		return 0;
	}
}

INLINE int translate_barrier(struct lookahead *la, __u64 word)
{
	const __u64 clrex = 2, tcommit = 3, isb = 6;
	__u64 opcode = field(word, 7, 5);

	if (opcode == clrex)
		return emit_constant(la, EXCLUSIVE_ADDRESS, 0, 8);
	/* Code that the trace has stored takes effect from here on. */
	if (opcode == isb)
		return emit_end(la, UOP_FALL_THROUGH, address_head(ZERO, ZERO, 0), 0);
	return opcode == tcommit ? refuse(la) : 0;
}

INLINE int translate_system(struct lookahead *la, __u64 word)
{
	if (matches(word, 0xfffff01f, 0xd503201f))
		return translate_hint(la, word);
	if (matches(word, 0xffffffe0, 0xd53bd040)) /* mrs of tpidr_el0 */
		return emit_copy(la, destination(rd(word)), THREAD_POINTER, 8);
	if (matches(word, 0xfffff01f, 0xd503301f))
		return translate_barrier(la, word);
	if (matches(word, 0xffd00000, 0xd5100000)) /* mrs and msr */
		return leave_to_machine(la, word, OP_SYSTEM_REGISTER);
	if (matches(word, 0xffffffe0, 0xd50b7420)) /* dc zva */
		return leave_access_to_machine(la, word, OP_ZERO_BLOCK, source(rd(word)));
	if (matches(word, 0xfffff0e0, 0xd50b7020)) /* The other forms of dc and ic only clean. */
		return 0;
	if (matches(word, 0xffe0001f, 0xd4000001)) /* svc */
		return emit_stop(la, STOP_SYSTEM_CALL);
	if (matches(word, 0xffe0001f, 0xd4200000)) /* brk */
		return emit_stop(la, STOP_BREAKPOINT);
	return refuse(la);
}

ROUTINE int translate_branch(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 on_bits = UOP_BRANCH_IF_ZERO + bit(word, 24), tested = source(rd(word));

	if (matches(word, 0xff000000, 0x54000000) && field(word, 3, 0) < CONDITION_ALWAYS)
		return emit_conditional(la, UOP_BRANCH, ZERO, core_condition(field(word, 3, 0)), 0,
					signed_field(word, 23, 5));
	if (matches(word, 0x7c000000, 0x14000000))
		return translate_direct_jump(la, word);
	if (matches(word, 0x7e000000, 0x34000000)) /* cbz and cbnz */
		return emit_conditional(la, on_bits, tested, 0, excess_bits(operand_size(word)),
					signed_field(word, 23, 5));
	if (matches(word, 0x7e000000, 0x36000000)) /* tbz and tbnz */
		return emit_conditional(la, on_bits, tested,
					bit(word, 31) << 5 | field(word, 23, 19), 63,
					signed_field(word, 18, 5));
	if (matches(word, 0xfe1ff000, 0xd61f0000))
		return translate_indirect_jump(la, word);
	return translate_system(la, word);
}
