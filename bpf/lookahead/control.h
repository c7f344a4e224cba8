/* Jumps, calls and returns. */
#pragma once

#include "moves.h"

INLINE int take_branch(struct lookahead *la, struct value target, enum branch_kind kind)
{
	if (target.unknown)
		return stop_trace(la, STOP_UNKNOWN_TARGET);
	if (kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL)
		push_value(la, known(la->instruction.next));
	if (la->stop != STOP_LENGTH)
		return 0;
	record_branch(la, la->ip, target.bits, kind);
	la->instruction.next = target.bits;
	return 0;
}

INLINE struct value branch_condition(struct lookahead *la)
{
	if (full_opcode(&la->instruction) == 0xe3) /* jrcxz */
		return is_zero(whole_register(la, RCX));
	if (full_opcode(&la->instruction) == 0xe2) { /* loop */
		advance_register(la, RCX, ALL_BITS);
		return value_not(is_zero(whole_register(la, RCX)));
	}
	return test_condition(la, la->instruction.opcode);
}

/* Returns, and the branches whose target is in the instruction. */
ROUTINE int run_branch(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	struct value target = known(instruction->next + instruction->immediate);
	__u64 opcode = instruction->opcode;

	/* Intel and AMD disagree on 16-bit branches. */
	if (instruction->size == 2)
		return stop_trace(la, STOP_UNMODELLED);
	if (opcode == 0xe8)
		return take_branch(la, target, BRANCH_CALL);
	if (opcode == 0xe9 || opcode == 0xeb)
		return take_branch(la, target, BRANCH_JUMP);
	if (opcode == 0xc2 || opcode == 0xc3) {
		target = pop_value(la);
		advance_register(la, RSP, (__u16)instruction->immediate);
		return take_branch(la, target, BRANCH_RETURN);
	}
	if (instruction->prefixes & PREFIX_ADDRESS_SIZE)
		return stop_trace(la, STOP_UNMODELLED);

	struct value condition = branch_condition(la);

	if (condition.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	return condition.bits & 1 ? take_branch(la, target, BRANCH_CONDITIONAL) : 0;
}

/* inc and dec, and the indirect call, jump and push that share their opcode. */
ROUTINE int run_increment_group(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 extension = opcode_extension(instruction);

	if (extension <= 1)
		return run_increment(la, extension);
	if (extension & 1 || instruction->size < 4)
		return stop_trace(la, STOP_UNMODELLED);
	if (extension == 6)
		return run_push(la, instruction->destination);
	return take_branch(la, read_operand(la, instruction->destination, 8),
			   extension == 2 ? BRANCH_INDIRECT_CALL : BRANCH_INDIRECT_JUMP);
}
