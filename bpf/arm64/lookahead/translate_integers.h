/* Decodes the instructions that compute on general registers. */
#pragma once

#include "bpf/lookahead/shifts.h"
#include "emit.h"

/* The opc field of the logical instructions. The first three are in the core's order. */
#define LOGIC_OR 1
#define LOGIC_XOR 2
#define LOGIC_AND_WITH_FLAGS 3

enum shift_type {
	LSL,
	LSR,
	ASR,
	ROR
};

/* `operands` are A and B. The core's carry must be inverted after an addition: see nzcv.h. */
INLINE int emit_flagged_sum(struct lookahead *la, __u64 word, __u64 to, __u64 operands,
			    __u64 immediate)
{
	__u64 subtracts = bit(word, 30);

	emit_uop(la, UOP_SUM, to, operands | subtracts << UOP_BIT(variant), operand_size(word),
		 immediate);
	return subtracts ? 0 : emit_invert_carry(la);
}

INLINE int emit_logic(struct lookahead *la, __u64 word, __u64 to, __u64 operands, __u64 immediate)
{
	__u64 kind = field(word, 30, 29), size = operand_size(word);

	if (kind != LOGIC_AND_WITH_FLAGS)
		return emit_uop(la, UOP_QUIET_AND + kind, to, operands, size, immediate);
	emit_uop(la, UOP_AND, destination(rd(word)), operands, size, immediate);
	return emit_invert_carry(la);
}

/* adr and adrp. */
INLINE int translate_relative_address(struct lookahead *la, __u64 word)
{
	__u64 shift = 12 * bit(word, 31);
	__u64 distance = signed_field(word, 23, 5) << 2 | field(word, 30, 29);

	return emit_constant(la, destination(rd(word)),
			     ((address_being_decoded(la) >> shift) + distance) << shift, 8);
}

INLINE int translate_sum_with_immediate(struct lookahead *la, __u64 word)
{
	__u64 immediate = field(word, 21, 10) << 12 * bit(word, 22);

	if (bit(word, 29))
		return emit_flagged_sum(la, word, destination(rd(word)),
					address_head(rn(word), ZERO, 0), immediate);
	return emit_with_constant(la, UOP_ADDRESS, rd(word), rn(word),
				  negate_if(immediate, bit(word, 30)), operand_size(word));
}

/* The immediate is a run of ones, repeated every 2 to 64 bits, and rotated. */
INLINE int translate_logic_with_immediate(struct lookahead *la, __u64 word)
{
	__u64 last = up_to_highest(bit(word, 22) << 6 | field(~word, 15, 10)) >> 1;
	__u64 run = low_bits((field(word, 15, 10) & last) + 1);
	__u64 pattern = run * (ALL_BITS / low_bits(last + 1)), rotation = field(word, 21, 16);

	return emit_logic(la, word, rd(word), address_head(source(rn(word)), ZERO, 0),
			  pattern >> rotation | pattern << (-rotation & 63));
}

/* movn, movz and movk. */
INLINE int translate_wide_move(struct lookahead *la, __u64 word)
{
	__u64 shift = 16 * field(word, 22, 21), part = field(word, 20, 5) << shift;
	__u64 to = destination(rd(word)), size = operand_size(word);

	if (!bit(word, 29))
		return emit_constant(la, to, part ^ (bit(word, 30) - 1), size);
	emit_with_constant(la, UOP_QUIET_AND, to, to, ~(0xffffULL << shift), size);
	return emit_with_constant(la, UOP_QUIET_OR, to, to, part, size);
}

/* sbfm, bfm and ubfm, which stand behind the shifts by a constant and the extensions. */
INLINE int translate_bit_field(struct lookahead *la, __u64 word)
{
	__u64 rotation = field(word, 21, 16), top = field(word, 15, 10), size = operand_size(word);
	__u64 wraps = opaque(top - rotation) >> 63;
	__u64 left = 63 - top, right = (left + rotation - wraps * 8 * size) & 63;
	__u64 to = destination(rd(word)), from = source(rn(word));

	if (!bit(word, 29))
		return emit_field(la, to, from, left, right, bit(~word, 30), size);
	emit_field(la, TEMPORARY_A, from, left, right, false, size);
	emit_with_constant(la, UOP_QUIET_AND, to, to, ~(ALL_BITS << left >> right), size);
	return emit_with_registers(la, UOP_QUIET_OR, to, to, TEMPORARY_A, size);
}

/* extr, and so ror by a constant. */
INLINE int translate_extraction(struct lookahead *la, __u64 word)
{
	__u64 size = operand_size(word), count = field(word, 15, 10), excess = excess_bits(size);

	emit_field(la, TEMPORARY_A, source(rm(word)), excess, excess + count, false, size);
	return emit_uop(
		la, UOP_QUIET_OR, destination(rd(word)),
		address_head(TEMPORARY_A, count ? source(rn(word)) : ZERO, (8 * size - count) & 63),
		size, 0);
}

ROUTINE int translate_with_immediate(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	switch (field(word, 25, 23)) {
	case 0 ... 1:
		return translate_relative_address(la, word);
	case 2:
		return translate_sum_with_immediate(la, word);
	case 4:
		return translate_logic_with_immediate(la, word);
	case 5:
		return translate_wide_move(la, word);
	case 6:
		return translate_bit_field(la, word);
	case 7:
		return field(word, 30, 29) ? refuse(la) : translate_extraction(la, word);
	default:
		return refuse(la);
	}
}

/* Puts Rm, shifted as the instruction says, in TEMPORARY_B. */
ROUTINE int emit_shifted_operand(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 type = field(word, 23, 22), count = field(word, 15, 10), size = operand_size(word);
	__u64 from = source(rm(word)), excess = excess_bits(size);

	if (type == LSL)
		return emit_field(la, TEMPORARY_B, from, count, 0, false, size);
	if (type == ROR)
		return emit_uop(la, UOP_QUIET_SHIFT, TEMPORARY_B,
				address_head(from, ZERO, SHIFT_ROR), size, count);
	return emit_field(la, TEMPORARY_B, from, excess, excess + count, type - LSR, size);
}

/* Returns Rn and the shifted Rm as operands. Only the quiet forms can shift B themselves. */
INLINE __u64 shifted_operands(struct lookahead *la, __u64 word, bool is_quiet)
{
	__u64 count = field(word, 15, 10);

	if (!count || (is_quiet && field(word, 23, 22) == LSL))
		return address_head(source(rn(word)), source(rm(word)), count);
	emit_shifted_operand(la, word);
	return address_head(source(rn(word)), TEMPORARY_B, 0);
}

INLINE int translate_logic(struct lookahead *la, __u64 word)
{
	__u64 kind = field(word, 30, 29), to = destination(rd(word)), size = operand_size(word);
	bool is_plain = !field(word, 15, 10) && !bit(word, 21);

	if (is_plain && kind == LOGIC_OR && source(rn(word)) == ZERO)
		return emit_copy(la, to, source(rm(word)), size);
	/* The vDSO does this to the clock, and the result is 0 even if that is unknown. */
	if (is_plain && kind == LOGIC_XOR && rn(word) == rm(word))
		return emit_constant(la, to, 0, size);
	if (!bit(word, 21))
		return emit_logic(la, word, to,
				  shifted_operands(la, word, kind != LOGIC_AND_WITH_FLAGS), 0);
	emit_shifted_operand(la, word);
	emit_with_constant(la, UOP_QUIET_XOR, TEMPORARY_B, TEMPORARY_B, ALL_BITS, size);
	return emit_logic(la, word, to, address_head(source(rn(word)), TEMPORARY_B, 0), 0);
}

INLINE int translate_sum(struct lookahead *la, __u64 word)
{
	__u64 sets_flags = bit(word, 29), to = destination(rd(word)), operands;

	if (bit(word, 21)) {
		__u64 excess = excess_bits(1 << field(word, 14, 13)), shift = field(word, 12, 10);

		/* A whole register needs no extension, and has no room for a shift back. */
		emit_field(la, TEMPORARY_B, source(rm(word)), excess ?: shift,
			   excess ? excess - shift : 0, bit(word, 15), 8);
		operands = address_head(rn(word), TEMPORARY_B, 0);
		to = sets_flags ? to : rd(word);
	} else {
		operands = shifted_operands(la, word, !sets_flags);
	}
	if (sets_flags)
		return emit_flagged_sum(la, word, to, operands, 0);
	return emit_uop(la, blend(-bit(word, 30), UOP_QUIET_SUBTRACT, UOP_ADDRESS), to, operands,
			operand_size(word), 0);
}

/* Puts 1 in TEMPORARY_A if one of Arm's conditions holds, and otherwise 0. */
INLINE void emit_condition(struct lookahead *la, __u64 condition)
{
	emit_uop(la, UOP_SELECT, TEMPORARY_A, address_head(ZERO, ZERO, core_condition(condition)),
		 8, 1);
}

/* adc and sbc. The second adds the inverted operand, with the same carry. */
INLINE int translate_sum_with_carry(struct lookahead *la, __u64 word)
{
	const __u64 carry_set = 2;
	__u64 to = destination(rd(word)), a = source(rn(word)), size = operand_size(word);

	emit_with_constant(la, UOP_QUIET_XOR, TEMPORARY_B, source(rm(word)), -bit(word, 30), size);
	if (bit(word, 29)) {
		emit_invert_carry(la);
		emit_with_registers(la, UOP_SUM_WITH_CARRY, to, a, TEMPORARY_B, size);
		return emit_invert_carry(la);
	}
	emit_condition(la, carry_set);
	emit_with_registers(la, UOP_ADDRESS, TEMPORARY_A, TEMPORARY_A, TEMPORARY_B, size);
	return emit_with_registers(la, UOP_ADDRESS, to, a, TEMPORARY_A, size);
}

/* ccmp and ccmn. */
INLINE int translate_conditional_comparison(struct lookahead *la, __u64 word)
{
	__u64 b = source(rm(word));

	emit_condition(la, field(word, 15, 12));
	if (bit(word, 11)) {
		emit_constant(la, TEMPORARY_B, rm(word), 8);
		b = TEMPORARY_B;
	}
	emit_flagged_sum(la, word, DISCARDED, address_head(source(rn(word)), b, 0), 0);
	return emit_with_constant(la, UOP_FLAGS_IF_ZERO, ZERO, TEMPORARY_A,
				  flags_in_core_order(word ^ NZCV_C), 8);
}

/* csel, csinc, csinv and csneg. */
INLINE int translate_selection(struct lookahead *la, __u64 word)
{
	__u64 inverts = bit(word, 30), increments = bit(word, 10), size = operand_size(word);
	__u64 other = source(rm(word)), constant = 0;

	if (other == ZERO) {
		constant = increments - inverts;
	} else if (inverts | increments) {
		if (inverts & increments)
			emit_with_registers(la, UOP_QUIET_SUBTRACT, TEMPORARY_B, ZERO, other, size);
		else
			emit_with_constant(la, inverts ? UOP_QUIET_XOR : UOP_ADDRESS, TEMPORARY_B,
					   other, increments - inverts, size);
		other = TEMPORARY_B;
	}
	return emit_uop(
		la, UOP_SELECT, destination(rd(word)),
		address_head(source(rn(word)), other, core_condition(field(word, 15, 12)) ^ 1),
		size, constant);
}

INLINE int translate_one_source(struct lookahead *la, __u64 word)
{
	__u64 opcode = field(word, 15, 10);

	if (rm(word) == 0 && opcode <= 5)
		return leave_to_machine(la, word, OP_BIT_ORDER);
	if (rm(word) != 1 || opcode > 17)
		return refuse(la);
	/* Eight forms each sign and authenticate, in groups of four, and the last two strip. */
	if (opcode < 16 && !(opcode & 4))
		return leave_to_machine(la, word, OP_SIGN_POINTER);
	return emit_strip(la, destination(rd(word)), source(rd(word)));
}

INLINE int translate_two_sources(struct lookahead *la, __u64 word)
{
	const __u64 shifts = SHIFT_SHL | SHIFT_SHR << 8 | SHIFT_SAR << 16 | SHIFT_ROR << 24;
	__u64 opcode = field(word, 15, 10);

	if (opcode / 2 == 1)
		return leave_to_machine(la, word, OP_DIVIDE);
	if (opcode / 8 == 2)
		return leave_to_machine(la, word, OP_CHECKSUM);
	if (opcode / 4 != 2)
		return refuse(la);
	return emit_uop(
		la, UOP_QUIET_SHIFT, destination(rd(word)),
		address_head(source(rn(word)), source(rm(word)), shifts >> opcode % 4 * 8 & 0xff),
		operand_size(word), 0);
}

/* madd and msub, their forms that widen, and smulh and umulh. */
INLINE int translate_product(struct lookahead *la, __u64 word)
{
	__u64 a = source(rn(word)), b = source(rm(word)), addend = source(ra(word));
	__u64 to = destination(rd(word)), size = operand_size(word), subtracts = bit(word, 15);

	if (field(word, 22, 21) == 3)
		return refuse(la);
	if (bit(word, 22))
		return leave_to_machine(la, word, OP_MULTIPLY_HIGH);
	if (bit(word, 21)) {
		emit_extension(la, TEMPORARY_A, a, 4, bit(~word, 23), 8);
		emit_extension(la, TEMPORARY_B, b, 4, bit(~word, 23), 8);
		a = TEMPORARY_A, b = TEMPORARY_B;
	}
	if (addend == ZERO && !subtracts)
		return emit_with_registers(la, UOP_QUIET_MULTIPLY, to, a, b, size);
	emit_with_registers(la, UOP_QUIET_MULTIPLY, TEMPORARY_A, a, b, size);
	return emit_with_registers(la, blend(-subtracts, UOP_QUIET_SUBTRACT, UOP_ADDRESS), to,
				   addend, TEMPORARY_A, size);
}

ROUTINE int translate_with_registers(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	if (!bit(word, 28))
		return bit(word, 24) ? translate_sum(la, word) : translate_logic(la, word);
	if (bit(word, 24))
		return translate_product(la, word);

	__u64 group = field(word, 23, 21), condition = field(word, 15, 12);

	if (group == 4 && condition < CONDITION_ALWAYS)
		return translate_selection(la, word);
	if (group == 2 && condition < CONDITION_ALWAYS)
		return translate_conditional_comparison(la, word);
	if (group == 6 && !bit(word, 29))
		return bit(word, 30) ? translate_one_source(la, word)
				     : translate_two_sources(la, word);
	if (group == 0 && !field(word, 15, 10))
		return translate_sum_with_carry(la, word);
	return refuse(la);
}
