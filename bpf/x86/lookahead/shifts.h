/* The shifts that take in bits from elsewhere. */
#pragma once

#include "bpf/lookahead/shifts.h"
#include "operands.h"

INLINE int run_unknown_shift(struct lookahead *la)
{
	forget_flags(la, ALL_FLAGS);
	return write_destination(la, unknown_value());
}

/* rcl and rcr. Go divides by constants with them, and compilers use no count but 1. */
ROUTINE int run_shift_with_carry(struct lookahead *la)
{
	if (!la)
		return 0;
	if (la->instruction.opcode >> 1 != 0xd0 >> 1)
		return run_unknown_shift(la);
	la->left = read_destination(la);

	__u64 top = la->instruction.size * 8 - 1, to_right = opcode_extension(&la->instruction) & 1;
	struct value old = la->left, carry = read_flag(la, FLAG_CARRY);

	if (to_right)
		la->result = (struct value){old.bits >> 1 | carry.bits << top % 64,
					    old.unknown >> 1 | carry.unknown << top % 64};
	else
		la->result = (struct value){old.bits << 1 | carry.bits,
					    old.unknown << 1 | carry.unknown};
	set_flag(la, FLAG_CARRY, bit_of(old, to_right ? 0 : top));
	set_flag(la, FLAG_OVERFLOW, bit_of(value_xor(old, la->result), top));
	return write_destination(la, la->result);
}

/* shld and shrd. */
ROUTINE int run_double_shift(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 size = instruction->size, kind = instruction->opcode & 8 ? SHIFT_SHR : SHIFT_SHL;

	la->left = read_destination(la);
	la->right = read_source(la);

	struct value count = masked_count(instruction->opcode & 1 ? whole_register(la, RCX)
								  : known(instruction->immediate),
					  size);

	if (count.unknown || count.bits >= size * 8)
		return run_unknown_shift(la);
	la->result = shifted(la->left, count.bits, kind, size);
	if (count.bits) {
		struct value rest = shifted(la->right, size * 8 - count.bits, kind ^ 1, size);

		la->result = value_xor(la->result, rest);
		set_shift_flags(la, count.bits, kind, size);
	}
	return write_destination(la, la->result);
}
