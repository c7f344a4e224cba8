/* Vector logic, sums and comparisons, computed for all the elements of a word at once. */
#pragma once

#include "vector_decode.h"
#include "vector_operands.h"

/* The predicates of vpcmp are these, and the same negated. */
enum predicate {
	IS_EQUAL = 0,
	IS_LESS = 1,
	IS_LESS_OR_EQUAL = 2,
	IS_NEVER = 3,
	IS_NEGATED = 4
};

INLINE __u64 subtract_fields(__u64 a, __u64 b, __u64 tops)
{
	return ((a | tops) - (b & ~tops)) ^ ((a ^ ~b) & tops);
}

INLINE __u64 lesser_fields(const struct lookahead *la, __u64 a, __u64 b, __u64 tops)
{
	/*
	 * Where the elements' top bits differ, those decide. Elsewhere the top bit of the
	 * difference does.
	 */
	__u64 decided = blend(smear(la->instruction.form.traits & SIGNED), a, b);

	return fill_fields(blend(a ^ b, decided, subtract_fields(a, b, tops)), tops,
			   la->instruction.form.element * 8);
}

INLINE __u64 compare_fields(const struct lookahead *la, __u64 a, __u64 b, __u64 tops)
{
	__u64 predicate = la->instruction.immediate;
	__u64 equal = ~nonzero_fields(a ^ b, tops, la->instruction.form.element * 8) &
		      ((predicate & 1) - 1);
	__u64 less = lesser_fields(la, a, b, tops) & -((predicate ^ predicate >> 1) & 1);

	return (equal | less) ^ -(predicate / IS_NEGATED & 1);
}

/* The immediate is the truth table of the three inputs. */
INLINE __u64 ternary_logic(__u64 table, __u64 a, __u64 b, __u64 c)
{
	__u64 rows[4];

	for (int i = 0; i < 4; i++)
		rows[i] = blend(c, -(table >> (2 * i + 1) & 1), -(table >> 2 * i & 1));
	return blend(a, blend(b, rows[3], rows[2]), blend(b, rows[1], rows[0]));
}

/* One word of the outcome. Its old value is the third input, for those that have one. */
INLINE __u64 parallel_word(const struct lookahead *la, __u64 a, __u64 b, __u64 third)
{
	__u64 width = la->instruction.form.element * 8, tops = la->right.bits;

	switch (la->instruction.form.operation) {
	case V_AND:
		return a & b;
	case V_OR:
		return a | b;
	case V_AND_NOT:
		return ~a & b;
	case V_XOR:
		return a ^ b;
	case V_TERNARY_LOGIC:
		return ternary_logic(la->instruction.immediate, third, a, b);
	case V_BLEND_BY_SIGN:
		return blend(fill_fields(third, tops, width), b, a);
	case V_ADD:
		return ((a & ~tops) + (b & ~tops)) ^ ((a ^ b) & tops);
	case V_SUBTRACT:
		return subtract_fields(a, b, tops);
	case V_MINIMUM:
		return blend(lesser_fields(la, a, b, tops), a, b);
	case V_MAXIMUM:
		return blend(lesser_fields(la, a, b, tops), b, a);
	case V_TEST_ANY:
		return nonzero_fields(a & b, tops, width);
	case V_TEST_NONE:
		return ~nonzero_fields(a & b, tops, width);
	case V_EQUAL:
		return ~nonzero_fields(a ^ b, tops, width);
	case V_GREATER:
		return lesser_fields(la, b, a, tops);
	default:
		return compare_fields(la, a, b, tops);
	}
}

/* Computes one lane of 16 bytes, which is a whole register for SSE. */
ROUTINE int compute_parallel_lane(struct lookahead *la, __u64 lane)
{
	if (!la)
		return 0;
	NO_UNROLL
	for (int i = 0; i < 2; i++) {
		__u64 word = bounded(lane * 2 + i, VECTOR_WORDS);

		la->outcome.words[word] = parallel_word(
			la, la->first.words[word], la->second.words[word], la->outcome.words[word]);
	}
	return 0;
}

/* Puts the third input into la->outcome, and returns which of its bytes are unknown. */
INLINE __u64 read_third_input(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	__u64 number = instruction->reg, table = instruction->immediate;

	if (la->instruction.form.operation == V_BLEND_BY_SIGN) {
		number = table >> 4 & 15;
	} else {
		/* Compilers set a register to all ones with a table that ignores its inputs. */
		la->first.unknown &= smear((table ^ table >> 2) & 0x33);
		la->second.unknown &= smear((table ^ table >> 1) & 0x55);
		if (!((table ^ table >> 4) & 0x0f))
			return 0;
	}
	copy_vector(&la->outcome, &AT(la->vectors, number));
	return la->outcome.unknown;
}

ROUTINE int compute_parallel(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 operation = la->instruction.form.operation, width = la->instruction.form.element * 8,
	      unknown = 0;

	if (operation == V_TERNARY_LOGIC || operation == V_BLEND_BY_SIGN)
		unknown = read_third_input(la);
	if (operation < V_FIRST_SELF_CANCELLING || !has_equal_operands(&la->instruction))
		unknown |= la->first.unknown | la->second.unknown;
	if (operation > V_TERNARY_LOGIC && operation != V_AND_NOT && operation != V_XOR)
		unknown = whole_elements(unknown, la->instruction.form.element);
	la->outcome.unknown = unknown;
	la->right.bits = field_starts(width) << (width - 1) % 64;
	NO_UNROLL
	for (__u64 lane = 0;
	     lane < VECTOR_SIZE / 16 && lane * 16 < FRESH(la->instruction.vector_size); lane++)
		compute_parallel_lane(la, lane);
	return 0;
}

INLINE int run_parallel(struct lookahead *la)
{
	compute_parallel(la);

	__u64 operation = la->instruction.form.operation;

	if (la->instruction.encoding == ENCODING_EVEX &&
	    (operation >= V_EQUAL || operation == V_TEST_ANY || operation == V_TEST_NONE))
		return write_signs_to_mask(la);
	return write_vector_outcome(la, la->instruction.vector_size);
}

/* ptest. */
ROUTINE int run_vector_test(struct lookahead *la)
{
	if (!la)
		return 0;
	const struct vector *first = &AT(la->vectors, la->instruction.reg);
	__u64 common = 0, rest = 0, used = low_bits(la->instruction.vector_size);
	__u64 unknown = (first->unknown | la->second.unknown) & used;

	NO_UNROLL
	for (int i = 0; i < 4; i++) {
		__u64 second = la->second.words[i] & bits_to_bytes((used & ~unknown) >> 8 * i);

		common |= first->words[i] & second;
		rest |= ~first->words[i] & second;
	}
	clear_flags(la);
	set_flag(la, FLAG_ZERO,
		 is_zero((struct value){is_nonzero(common), is_nonzero(unknown) * 2}));
	set_flag(la, FLAG_CARRY,
		 is_zero((struct value){is_nonzero(rest), is_nonzero(unknown) * 2}));
	return 0;
}
