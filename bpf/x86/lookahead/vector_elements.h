/* Vector shifts, products and changes of width, computed an element at a time. */
#pragma once

#include "vector_operands.h"

#define LANE_SIZE 16

INLINE __u64 extended(const struct lookahead *la, __u64 bits, __u64 size)
{
	return blend(smear(la->instruction.form.traits & SIGNED), sign_extend(bits, size),
		     bits & size_mask(size));
}

INLINE __u64 saturated(const struct lookahead *la, __s64 number)
{
	__u64 is_signed = is_nonzero(la->instruction.form.traits & SIGNED);
	__s64 highest = size_mask(la->instruction.form.element) >> is_signed,
	      lowest = ~highest & -is_signed;

	if (number > highest)
		return highest;
	return number < lowest ? lowest : number;
}

/* Counts are not masked: a large one shifts everything out. */
INLINE __u64 shift_element(const struct lookahead *la, __u64 bits, __u64 count)
{
	__u64 beyond = smear(count / 64);

	count = (count | beyond) % 64;
	if (la->instruction.form.operation == V_SHIFT_LEFT)
		return bits << count & ~beyond;
	if (la->instruction.form.traits & SIGNED)
		return (__s64)bits >> count;
	return bits >> count & ~beyond;
}

INLINE __u64 combine_elements(const struct lookahead *la, __u64 a, __u64 b)
{
	switch (la->instruction.form.operation) {
	case V_MULTIPLY:
		return a * b;
	case V_MULTIPLY_HALVES:
		return extended(la, a, 4) * extended(la, b, 4);
	case V_ADD_SATURATED:
		return saturated(la, a + b);
	case V_SUBTRACT_SATURATED:
		return saturated(la, a - b);
	default: /* V_APPLY_SIGN, V_ABSOLUTE */
		return negate_if(a, b >> 63) & smear(b);
	}
}

/* Each lane takes its first half from la->first's lane, and its second from la->second's. */
INLINE struct value packed_element(struct lookahead *la, __u64 offset)
{
	__u64 wide = la->instruction.form.element * 2,
	      from = offset / LANE_SIZE * LANE_SIZE + offset * 2 % LANE_SIZE;
	struct value value =
		element_at(offset & LANE_SIZE / 2 ? &la->second : &la->first, from, wide);

	return (struct value){saturated(la, sign_extend(value.bits, wide)), value.unknown};
}

ROUTINE int compute_element(struct lookahead *la, __u64 offset)
{
	if (!la)
		return 0;
	__u64 operation = la->instruction.form.operation, size = la->instruction.form.element;

	if (operation == V_PACK) {
		la->result = packed_element(la, offset);
		return 0;
	}
	if (operation == V_WIDEN) {
		__u64 ratio = la->instruction.vector_size / rm_size(la);

		la->result = element_at(&la->second, offset / ratio, size / ratio);
		la->result.bits = extended(la, la->result.bits, size / ratio);
		return 0;
	}
	struct value a =
		element_at(operation == V_ABSOLUTE ? &la->second : &la->first, offset, size);
	bool shifts = operation <= V_SHIFT_RIGHT,
	     one_count = shifts && !(la->instruction.form.traits & PER_ELEMENT);
	struct value b = element_at(&la->second, one_count ? 0 : offset, one_count ? 8 : size);

	la->result.unknown = a.unknown | b.unknown;
	a.bits = extended(la, a.bits, size);
	la->result.bits = shifts ? shift_element(la, a.bits, b.bits)
				 : combine_elements(la, a.bits, extended(la, b.bits, size));
	return 0;
}

static long store_computed_element(__u32 index, struct repetition *repetition)
{
	struct lookahead *la = repetition->la;

	compute_element(la, (__u64)index * la->instruction.form.element);
	set_element_at(&la->outcome, (__u64)index * la->instruction.form.element,
		       la->instruction.form.element, la->result);
	return 0;
}

/* Rewrites a shift by an immediate, whose source is r/m, as one of the other shifts. */
ROUTINE int rewrite_immediate_shift(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 extension = opcode_extension(instruction);

	instruction->reg =
		instruction->encoding == ENCODING_LEGACY ? instruction->rm : instruction->vvvv;
	if (extension < 2) { /* vprold and vprord */
		la->instruction.form.operation = V_UNKNOWN;
		return 0;
	}
	if (extension & 1) {
		la->instruction.form.operation = V_SHIFT_BYTES;
		la->instruction.form.element = 1;
		return 0;
	}
	la->instruction.form.operation = extension == 6 ? V_SHIFT_LEFT : V_SHIFT_RIGHT;
	la->instruction.form.traits |= extension == 4 ? SIGNED : 0;
	copy_vector(&la->first, &la->second);
	set_low_word(&la->second, known((__u8)instruction->immediate));
	return 0;
}

INLINE int run_elementwise(struct lookahead *la)
{
	repeat(la, la->instruction.vector_size / la->instruction.form.element,
	       store_computed_element);
	return write_vector_outcome(la, la->instruction.vector_size);
}
