/* SSE's and AVX's floating point, an element at a time. */
#pragma once

#include "float_rules.h"
#include "rflags.h"
#include "vector_operands.h"

/* Fields of MXCSR, and what they hold when a program starts. */
#define MXCSR_MASKS 0x1f80
#define MXCSR_ROUNDING 0x6000
#define MXCSR_FLUSHING 0x8040
#define MXCSR_DEFAULT MXCSR_MASKS

/* This bit of roundsd's immediate says to round as MXCSR does. */
#define ROUND_BY_MXCSR 4

/*
 * Returns all ones, for an unknown result, unless the fields of MXCSR that matter for these events
 * are known to have their defaults.
 */
INLINE __u64 unknown_by_modes(const struct lookahead *la, __u64 events)
{
	__u64 rounds = events & (FLOAT_INEXACT | FLOAT_CANCELLED | FLOAT_OVERFLOW);
	__u64 fields = (smear(events) & MXCSR_MASKS) | (smear(rounds) & MXCSR_ROUNDING) |
		       (smear(events & FLOAT_SUBNORMAL) & MXCSR_FLUSHING);

	return smear(((la->float_control.bits ^ MXCSR_DEFAULT) | la->float_control.unknown) &
		     fields);
}

/* The digits of vfmadd132, 213 and 231 say which of reg, vvvv and r/m are multiplied and added. */
INLINE __u64 compute_fused(struct lookahead *la, __u64 reg, __u64 vvvv, __u64 rm)
{
	__u64 opcode = la->instruction.opcode;
	__u64 is_132 = -is_equal(opcode >> 4, 0x9), is_213 = -is_equal(opcode >> 4, 0xa);

	return x86_float_fused(&la->float_unit, blend(is_132, reg, vvvv), blend(is_213, reg, rm),
			       blend(is_132, vvvv, blend(is_213, rm, reg)), opcode);
}

INLINE __u64 compute_float(struct lookahead *la, __u64 a, __u64 b)
{
	const struct instruction *instruction = &la->instruction;
	struct float_unit *unit = &la->float_unit;
	__u64 immediate = instruction->immediate;

	switch (full_opcode(instruction)) {
	case 0x12a:
		return float_from_integer(unit, sign_extend(b, instruction->size));
	case 0x12c:
		return x86_float_to_integer(unit, b, instruction->size, FLOAT_TOWARD_ZERO);
	case 0x12d:
		return x86_float_to_integer(unit, b, instruction->size, FLOAT_TO_NEAREST_EVEN);
	case 0x12e:
	case 0x12f:
		return x86_float_compare_flags(unit, a, b, instruction->opcode & 1);
	case 0x151:
		return x86_float_square_root(unit, b);
	case 0x158:
		return x86_float_add(unit, a, b);
	case 0x159:
		return x86_float_multiply(unit, a, b);
	case 0x15a:
		return x86_float_to_other_size(unit, b);
	case 0x15c:
		return x86_float_subtract(unit, a, b);
	case 0x15d:
		return x86_float_minimum(unit, a, b);
	case 0x15e:
		return x86_float_divide(unit, a, b);
	case 0x15f:
		return x86_float_maximum(unit, a, b);
	case 0x1c2:
		return x86_float_test(unit, a, b,
				      immediate &
					      (instruction->encoding == ENCODING_LEGACY ? 7 : 31));
	case 0x308 ... 0x30b:
		return x86_float_to_integral(unit, b,
					     immediate & ROUND_BY_MXCSR ? 0 : immediate & 3);
	default:
		return compute_fused(la, la->result.bits, a, b);
	}
}

INLINE bool is_fused(const struct instruction *instruction)
{
	return instruction->map == MAP_0F38;
}

/* Conversions, roots and roundings, which need only r/m. */
INLINE bool has_one_source(const struct instruction *instruction)
{
	__u64 opcode = full_opcode(instruction);

	return opcode < 0x12e || opcode == 0x151 || opcode == 0x15a || opcode >= 0x308;
}

/* Sets la->result from the elements at a byte offset. */
ROUTINE int compute_float_element(struct lookahead *la, __u64 offset)
{
	if (!la)
		return 0;
	const struct instruction *instruction = &la->instruction;
	__u64 size = instruction->form.element;

	la->left = has_one_source(instruction) ? known(0) : element_at(&la->first, offset, size);
	la->right = element_at(&la->second, offset, size);
	la->result = is_fused(instruction) ? element_at(&la->outcome, offset, size) : known(0);
	la->result.unknown |= la->left.unknown | la->right.unknown;
	if (FRESH(la->result.unknown))
		return 0;
	la->float_unit.events = 0;
	la->result.bits = compute_float(la, FRESH(la->left.bits), FRESH(la->right.bits));
	la->result.unknown = unknown_by_modes(la, la->float_unit.events);
	return 0;
}

static long store_float_element(__u32 index, struct repetition *repetition)
{
	struct lookahead *la = repetition->la;

	compute_float_element(la, (__u64)index * la->instruction.form.element);
	set_element_at(&la->outcome, (__u64)index * la->instruction.form.element,
		       la->float_result_size, la->result);
	return 0;
}

/* comisd, ucomisd and the conversions to an integer. */
ROUTINE int run_float_to_general(struct lookahead *la)
{
	if (!la)
		return 0;
	copy_vector(&la->first, &AT(la->vectors, la->instruction.reg));
	compute_float_element(la, 0);
	if (la->instruction.form.operation == V_UNKNOWN_TO_GENERAL) {
		write_operand(la, la->instruction.reg % 16, la->instruction.size, la->result);
		return 0;
	}
	clear_flags(la);
	set_low_rflags(
		la, masked(la->result, 1 << RFLAGS_CARRY | 1 << RFLAGS_PARITY | 1 << RFLAGS_ZERO));
	return 0;
}

/* Says whether run_float() computes this instruction. The results of the others are unknown. */
INLINE bool is_computed_float(const struct instruction *instruction)
{
	bool has_own_rounding = instruction->broadcast && !instruction->in_memory;
	bool sets_mask = instruction->form.operation == V_UNKNOWN_COMPARISON &&
			 instruction->encoding == ENCODING_EVEX;

	/* EVEX's vrndscale has the opcodes of round. */
	return instruction->form.traits & (FLOAT_PACKED | FLOAT_SCALAR) && !instruction->mask &&
	       !has_own_rounding && !sets_mask &&
	       !(instruction->map == MAP_0F3A && instruction->encoding == ENCODING_EVEX);
}

INLINE int run_float(struct lookahead *la)
{
	const struct instruction *instruction = &la->instruction;
	__u64 operation = instruction->form.operation;

	la->float_unit.size = la->float_result_size = instruction->form.element;
	if (operation == V_UNKNOWN_TO_GENERAL || operation == V_UNKNOWN_FLAGS)
		return run_float_to_general(la);
	if (full_opcode(instruction) == 0x15a)
		la->float_result_size ^= 4 | 8;
	if (full_opcode(instruction) == 0x12a) {
		la->float_unit.size = la->float_result_size =
			instruction->selector == SELECT_F3 ? 4 : 8;
		if (!instruction->in_memory)
			set_low_word(&la->second, whole_register(la, instruction->rm));
	}
	/* A scalar instruction changes only the first element, so the others are copied first. */
	copy_vector(&la->outcome,
		    is_fused(instruction) ? &AT(la->vectors, instruction->reg) : &la->first);

	__u64 is_scalar = smear(FRESH(instruction->form.traits) & FLOAT_SCALAR);

	repeat(la, blend(is_scalar, 1, instruction->vector_size / instruction->form.element),
	       store_float_element);
	return write_vector_outcome(la, blend(is_scalar, 16, instruction->vector_size));
}
