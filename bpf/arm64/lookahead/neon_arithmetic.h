/*
 * Runs the instructions of neon_forms.h. Their operands are copied to la->first and la->second, and
 * la->outcome starts as a copy of the destination.
 */
#pragma once

#include "neon_bytes.h"
#include "neon_forms.h"
#include "vector_registers.h"

/* 8 or 16, by the Q bit. */
INLINE __u64 neon_size(__u64 word)
{
	return 8 << bit(word, 30);
}

/* Copies a NEON register to byte `offset` of a vector, whose later bytes then mean nothing. */
ROUTINE int copy_neon_register(struct lookahead *la, struct vector *to, __u64 offset, __u64 number)
{
	if (!la || !to)
		return 0;
	const struct vector *from = vector_register(la, number);

	AT(to->words, offset / 8) = from->words[0];
	AT(to->words, offset / 8 + 1) = from->words[1];
	to->unknown = (to->unknown & low_bits(offset)) | from->unknown << offset % 64;
	return 0;
}

INLINE struct value planned_element(const struct vector *vector, struct element_layout layout,
				    __u64 index, __u64 is_signed)
{
	return extended(read_element(vector, layout.start + index * layout.stride, 8), layout.size,
			is_signed);
}

ROUTINE int run_element(struct lookahead *la, __u64 index)
{
	if (!la)
		return 0;
	const struct element_plan *plan = &la->plan;
	bool is_float = plan->operation >= ELEMENT_FIRST_FLOAT;
	/* A conversion to an integer is signed in its result, and not in its operand. */
	__u64 is_signed = plan->traits & IS_SIGNED & ~is_equal(plan->operation, ELEMENT_TO_INTEGER);

	la->left = planned_element(&la->first, plan->a, index, is_signed);
	IN_ORDER();
	la->right = planned_element(&la->second, plan->b, index, is_signed);
	IN_ORDER();
	if (plan->traits & SWAPS_OPERANDS) {
		la->result = la->left;
		la->left = la->right;
		la->right = la->result;
	}
	la->result = planned_element(&la->outcome, plan->result, index, false);
	if (is_float)
		compute_float_element(la);
	else
		compute_integer_element(la);
	write_element(&la->outcome, plan->result.start + index * plan->result.stride,
		      plan->result.size, la->result);
	return 0;
}

INLINE void run_elements(struct lookahead *la, __u64 count)
{
	NO_UNROLL
	for (__u64 i = 0; i < NEON_SIZE && i < opaque(count); i++)
		run_element(la, i);
}

INLINE struct element_layout consecutive(__u64 size, __u64 start)
{
	return (struct element_layout){size, start, size};
}

/* Combines all the elements of la->first into one. The sum so far is the second operand. */
ROUTINE int reduce_elements(struct lookahead *la, __u64 word, __u64 size, __u64 result_size)
{
	if (!la)
		return 0;
	__u64 is_signed = la->plan.traits & IS_SIGNED;

	la->plan.a = consecutive(size, 0);
	la->result = planned_element(&la->first, la->plan.a, 0, is_signed);
	NO_UNROLL
	for (__u64 i = 1; i < NEON_SIZE && i * opaque(size) < neon_size(word); i++) {
		la->left = planned_element(&la->first, la->plan.a, i, la->plan.traits & IS_SIGNED);
		la->right = la->result;
		compute_integer_element(la);
	}
	return write_scalar(la, rd(word), la->result, result_size);
}

/* Lays out the operands of a shape, and returns how many elements the result has. */
INLINE __u64 plan_shape(struct lookahead *la, __u64 word, __u64 shape, __u64 size)
{
	struct element_plan *plan = &la->plan;
	__u64 half = 8 * bit(word, 30);

	plan->a = plan->b = plan->result = consecutive(size, 0);
	if (shape == SHAPE_SAME)
		return neon_size(word) / size;
	if (shape <= SHAPE_LONG_PAIRS) {
		copy_neon_register(la, &la->first, neon_size(word), rm(word));
		copy_vector(&la->second, &la->first);
		plan->a.stride = plan->b.stride = 2 * size;
		plan->b.start = size;
		plan->result = consecutive(size << (shape - SHAPE_PAIRS), 0);
		return neon_size(word) / size >> (shape - SHAPE_PAIRS);
	}
	if (shape == SHAPE_NARROW) {
		plan->a = plan->b = consecutive(2 * size, 0);
		plan->result.start = half;
	} else {
		plan->result = consecutive(2 * size, 0);
		plan->b.start = half;
		plan->a = shape == SHAPE_WIDE ? plan->result : plan->b;
	}
	return 8 / size;
}

/* Prepares the second operand of a class, and returns the size of the elements. */
ROUTINE __u64 prepare_second_operand(struct lookahead *la, __u64 word, __u64 class)
{
	if (!la)
		return 0;
	__u64 size = la->plan.operation >= ELEMENT_FIRST_FLOAT ? 4 << bit(word, 22)
							       : 1 << field(word, 23, 22);

	if (class <= THREE_DIFFERENT) {
		copy_neon_register(la, &la->second, 0, rm(word));
	} else if (class == SHIFT_BY_IMMEDIATE) {
		/* The highest set bit of the immediate is the width of the elements. */
		__u64 immediate = field(word, 22, 16), width = up_to_highest(immediate) / 2 + 1;
		__u64 count = immediate - (width << is_nonzero(la->plan.traits & SHIFTS_RIGHT));

		fill_vector(&la->second, known((count & 0xff) * EACH_BYTE));
		size = width / 8;
	} else if (class == BY_ELEMENT) {
		/* Bit 20 belongs to the index for 16-bit elements, and otherwise to the register.
		 */
		__u64 offset = (bit(word, 11) << 3 | field(word, 21, 20) << 1) & -size;
		const struct vector *from = vector_register(la, rm(word) & ~(size * 8 & 16));

		fill_vector(&la->second, replicated(read_element(from, offset, size), size));
	} else {
		clear_vector(&la->second);
	}
	return size;
}

INLINE int run_bitwise(struct lookahead *la, __u64 word, __u64 operation)
{
	la->plan = (struct element_plan){.operation = operation};
	la->plan.a = la->plan.b = la->plan.result = consecutive(8, 0);
	run_elements(la, neon_size(word) / 8);
	return write_outcome(la, rd(word), neon_size(word));
}

/* la->first and la->outcome are ready. */
INLINE int run_neon_form(struct lookahead *la, __u64 word, __u64 class, __u64 opcode)
{
	struct neon_form form =
		AT(neon_forms, NEON_INDEX(class, bit(word, 29), bit(word, 23), opcode));

	la->plan = (struct element_plan){form.operation, form.traits, .rounding = form.rounding};
	/* The vector form of rbit has the opcode of `not`. */
	if (!form.operation || (form.operation == ELEMENT_NOT && bit(word, 22)))
		return forget_vector(la, rd(word));

	__u64 size = prepare_second_operand(la, word, class);

	if (!size)
		return forget_vector(la, rd(word));
	if (form.operation == ELEMENT_AND)
		return run_bitwise(la, word,
				   ELEMENT_AND + (bit(word, 29) << 2 | field(word, 23, 22)));
	if (form.shape >= SHAPE_ALL)
		return reduce_elements(la, word, size, size << (form.shape - SHAPE_ALL));

	__u64 count = plan_shape(la, word, form.shape, size);

	if (bit(word, 28)) {
		run_element(la, 0);
		return write_scalar(la, rd(word), low_word(&la->outcome), la->plan.result.size);
	}
	if (compares_known_bytes(la, count)) {
		compare_bytes(la, 0);
		compare_bytes(la, 1);
	} else {
		run_elements(la, count);
	}
	return write_outcome(la, rd(word), la->plan.result.start + count * la->plan.result.size);
}
