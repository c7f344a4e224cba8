/* The scalar floating-point instructions. Those on half precision give unknown results. */
#pragma once

#include "elements.h"
#include "nzcv.h"
#include "vector_registers.h"

#define HALF_SIZE 2

/* By the ftype field. The `fmov` of a vector's upper half has the fourth value. */
INLINE __u64 float_size(__u64 type)
{
	return 0x2884 >> 4 * type & 15;
}

/* By the rmode field, or an opcode's low bits: nearest, up, down, zero, away, and FPCR's. */
INLINE __u64 rounding_of(__u64 mode)
{
	const __u64 roundings = FLOAT_TO_NEAREST_EVEN | FLOAT_UP << 4 | FLOAT_DOWN << 8 |
				FLOAT_TOWARD_ZERO << 12 | FLOAT_TO_NEAREST_AWAY << 16;

	return roundings >> 4 * mode & 15;
}

ROUTINE int compute_scalar(struct lookahead *la, __u64 operation)
{
	if (!la)
		return 0;
	la->plan.operation = operation;
	if (la->plan.a.size == HALF_SIZE || la->plan.result.size == HALF_SIZE || !operation)
		la->result = unknown_value();
	else
		compute_float_element(la);
	return 0;
}

INLINE int run_scalar(struct lookahead *la, __u64 word, __u64 operation)
{
	compute_scalar(la, operation);
	return write_scalar(la, rd(word), la->result, la->plan.result.size);
}

/* fmov between a general register and a vector's lower or upper half. */
INLINE int run_general_move(struct lookahead *la, __u64 word)
{
	__u64 size = la->plan.a.size, offset = 8 * bit(word, 19);

	if (bit(word, 20)) {
		/* This is fjcvtzs, which also sets the flags. */
		forget_flags(la, ALL_FLAGS);
		return write_general(la, rd(word), unknown_value(), 4);
	}
	if (!bit(word, 16))
		return write_general(la, rd(word),
				     read_element(vector_register(la, rn(word)), offset, size), 8);
	set_low_word(&la->outcome, low_word(vector_register(la, rd(word))));
	write_element(&la->outcome, offset, 8, read_general(la, rn(word), size));
	return write_outcome(la, rd(word), 8 + offset);
}

/* Between a general register, as an integer or in fixed point, and a floating-point one. */
ROUTINE int run_conversion(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 kind = field(word, 18, 17), is_signed = bit(~word, 16);

	if (kind == 3)
		return run_general_move(la, word);
	la->right = known(0);
	la->plan.traits = is_signed * IS_SIGNED;
	la->plan.fraction_bits = (64 - field(word, 15, 10)) & -bit(~word, 21);
	/* Newer forms, which keep the integer in a vector register, use the other values of rmode.
	 */
	if (kind && field(word, 20, 19))
		return stop_trace(la, STOP_UNMODELLED);
	if (kind == 1) {
		la->left = extended(read_general(la, rn(word), 8), operand_size(word), is_signed);
		return run_scalar(la, word, ELEMENT_FROM_INTEGER);
	}
	la->plan.rounding = rounding_of(field(word, 20, 19) + 2 * kind);
	la->plan.result.size = operand_size(word);
	compute_scalar(la, ELEMENT_TO_INTEGER);
	return write_general(la, rd(word), la->result, operand_size(word));
}

INLINE int run_float_with_one_source(struct lookahead *la, __u64 word)
{
	__u64 opcode = field(word, 20, 15);

	la->right = known(0);
	switch (opcode) {
	case 0:
		return write_scalar(la, rd(word), la->left, la->plan.a.size);
	case 1 ... 3:
		return run_scalar(la, word, ELEMENT_FABS + opcode - 1);
	case 4 ... 5:
		la->plan.result.size = float_size(opcode - 4);
		return run_scalar(la, word, ELEMENT_FCVT);
	case 8 ... 15:
		la->plan.rounding = rounding_of(opcode - 8);
		return run_scalar(la, word, ELEMENT_FRINT);
	default:
		return forget_vector(la, rd(word));
	}
}

/* fccmp and fcsel. */
ROUTINE int run_conditional_float(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 condition = field(word, 15, 12);

	if (condition >= CONDITION_ALWAYS)
		return stop_trace(la, STOP_UNMODELLED);
	if (!bit(word, 11))
		compute_scalar(la, ELEMENT_FCMP);

	struct value holds = test_condition(la, core_condition(condition));

	if (bit(word, 11))
		return write_scalar(la, rd(word), choose(holds, la->left, la->right),
				    la->plan.a.size);
	return write_nzcv(la, choose(holds, la->result, known(field(word, 3, 0))));
}

/* fmadd, fmsub, fnmadd and fnmsub. */
INLINE int run_fused(struct lookahead *la, __u64 word)
{
	__u64 size = la->plan.a.size, negates_addend = bit(word, 21);

	la->result = read_element(vector_register(la, ra(word)), 0, size);
	la->result.bits ^= float_format(size).sign_bit * negates_addend;
	return run_scalar(la, word, ELEMENT_FMLA + (negates_addend ^ bit(word, 15)));
}

ROUTINE int run_float(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 size = float_size(field(word, 23, 22));

	la->plan = (struct element_plan){.a.size = size, .result.size = size};
	la->left = read_element(vector_register(la, rn(word)), 0, size);
	IN_ORDER();
	la->right = read_element(vector_register(la, rm(word)), 0, size);
	IN_ORDER();
	if (bit(word, 24))
		return run_fused(la, word);
	if (!bit(word, 21) || !field(word, 15, 10))
		return run_conversion(la, word);
	if (bit(word, 10))
		return run_conditional_float(la, word);
	if (bit(word, 11)) {
		__u64 operation = ELEMENT_FMUL + field(word, 15, 12);

		return run_scalar(la, word,
				  operation <= ELEMENT_FNMUL ? operation : ELEMENT_UNMODELLED);
	}
	if (bit(word, 12)) {
		if (size == HALF_SIZE)
			return forget_vector(la, rd(word));
		return write_scalar(la, rd(word),
				    known(arm_float_constant(size, field(word, 20, 13))), size);
	}
	if (!bit(word, 13))
		return run_float_with_one_source(la, word);
	la->right = masked(la->right, bit(word, 3) - 1);
	compute_scalar(la, ELEMENT_FCMP);
	return write_nzcv(la, la->result);
}
