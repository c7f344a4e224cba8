/* The atomic exchanges. */
#pragma once

#include "arithmetic.h"

INLINE int run_compare_exchange(struct lookahead *la, struct value old)
{
	struct instruction *instruction = &la->instruction;

	la->left = whole_register(la, RAX);
	la->right = old;
	sum_operands(la, true);

	struct value equal = read_flag(la, FLAG_ZERO);

	if (equal.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	if (equal.bits)
		return write_destination(la, read_source(la));
	/* CPUs differ on whether failure clears the upper half of a register. */
	if (!instruction->in_memory)
		return stop_trace(la, STOP_UNMODELLED);
	write_operand(la, RAX, instruction->size, old);
	return 0;
}

/* xchg, xadd and cmpxchg. */
ROUTINE int run_exchange(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	struct value old = read_destination(la);

	if (instruction->opcode == 0x90 && instruction->selector == SELECT_F3)
		return stop_trace(la, STOP_UNMODELLED);
	if (instruction->opcode == 0xb0 || instruction->opcode == 0xb1)
		return run_compare_exchange(la, old);
	la->left = old;
	la->result = la->right = read_source(la);
	if (instruction->map == MAP_0F)
		sum_operands(la, false);
	write_operand(la, instruction->source, instruction->size, old);
	return write_destination(la, la->result);
}

/* cmpxchg8b and cmpxchg16b. */
ROUTINE int run_wide_exchange(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 size = instruction->rex & REX_W ? 8 : 4;

	la->left = read_operand(la, PLACE_MEMORY, size);
	la->address.bits += size;
	la->right = read_operand(la, PLACE_MEMORY, size);

	la->result = value_xor(la->left, la->registers[RAX]);
	IN_ORDER();
	la->result = is_zero(
		truncated(value_or(la->result, value_xor(la->right, la->registers[RDX])), size));
	IN_ORDER();
	if (la->result.unknown)
		return stop_trace(la, STOP_UNKNOWN_CONDITION);
	set_flag(la, FLAG_ZERO, la->result);
	if (FRESH(la->result.bits)) {
		write_operand(la, PLACE_MEMORY, size, whole_register(la, RCX));
		la->address.bits -= size;
		write_operand(la, PLACE_MEMORY, size, whole_register(la, RBX));
	} else {
		write_operand(la, RAX, size, la->left);
		write_operand(la, RDX, size, la->right);
	}
	return 0;
}
