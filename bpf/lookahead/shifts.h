/* Shifts and rotations. */
#pragma once

#include "arithmetic.h"

/* By opcode extension. */
enum shift {
	SHIFT_ROL,
	SHIFT_ROR,
	SHIFT_RCL,
	SHIFT_RCR,
	SHIFT_SHL,
	SHIFT_SHR,
	SHIFT_SAL,
	SHIFT_SAR
};

/* Shifts a zero-extended operand. Applied to its unknown bits, it gives the result's. */
ROUTINE __u64 shift_word(__u64 word, __u64 count, __u64 kind, __u64 size)
{
	__u64 last = (size * 8 - 1) & 63;

	count &= 63;
	if (kind == SHIFT_SHR)
		return word >> count;
	if (kind == SHIFT_SAR)
		return (__s64)sign_extend(word, size) >> count;
	if (kind >= SHIFT_SHL)
		return word << count;
	count = (kind == SHIFT_ROL ? count : -count) & last;
	return word << count | word >> (-count & last);
}

INLINE struct value shifted(struct value value, __u64 count, __u64 kind, __u64 size)
{
	__u64 bits = shift_word(value.bits, count, kind, size);

	return (struct value){bits,
			      value.unknown ? shift_word(value.unknown, count, kind, size) : 0};
}

INLINE struct value masked_count(struct value count, __u64 size)
{
	__u64 mask = 31 | (size & 8) << 2;

	return (struct value){count.bits & mask, count.unknown & mask};
}

/* Sets the flags after la->left was shifted by a count other than 0, giving la->result. */
ROUTINE int set_shift_flags(struct lookahead *la, __u64 count, __u64 kind, __u64 size)
{
	if (!la)
		return 0;
	__u64 top = size * 8 - 1;

	if (kind <= SHIFT_ROR) {
		set_flag(la, FLAG_CARRY, bit_of(la->result, kind == SHIFT_ROL ? 0 : top));
	} else {
		set_result_flags(la, la->result.bits, la->result.unknown, size);
		set_flag(la, FLAG_CARRY, bit_of(la->left, kind & 1 ? count - 1 : top + 1 - count));
		if (count > top)
			forget_flags(la, FLAG_CARRY);
	}
	set_flag(la, FLAG_OVERFLOW, bit_of(value_xor(la->left, la->result), top));
	if (count != 1)
		forget_flags(la, FLAG_OVERFLOW);
	return 0;
}

INLINE int forget_shift(struct lookahead *la)
{
	forget_flags(la, ALL_FLAGS);
	return write_destination(la, unknown_value());
}

ROUTINE int run_shift(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 kind = opcode_extension(instruction), size = instruction->size;

	if (instruction->opcode >= 0xd2)
		la->right = whole_register(la, RCX);
	else
		la->right = known(instruction->opcode >= 0xd0 ? 1 : instruction->immediate);
	la->left = read_destination(la);

	struct value count = masked_count(la->right, size);

	if (count.unknown || kind == SHIFT_RCL || kind == SHIFT_RCR)
		return forget_shift(la);
	la->result = shifted(la->left, count.bits, kind, size);
	if (count.bits)
		set_shift_flags(la, count.bits, kind, size);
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
		return forget_shift(la);
	la->result = shifted(la->left, count.bits, kind, size);
	if (count.bits) {
		struct value rest = shifted(la->right, size * 8 - count.bits, kind ^ 1, size);

		la->result = value_xor(la->result, rest);
		set_shift_flags(la, count.bits, kind, size);
	}
	return write_destination(la, la->result);
}
