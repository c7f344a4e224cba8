/*
 * The comparisons of unsigned bytes that string routines consist of, for operands that are known.
 * Working on eight bytes at once takes a small part of the time that one at a time does.
 */
#pragma once

#include "elements.h"

#define TOP_OF_EACH_BYTE (0x80 * EACH_BYTE)

/* Widens the top bit of each byte to the whole byte. */
INLINE __u64 spread_top_bits(__u64 word)
{
	return (word >> 7 & EACH_BYTE) * 0xff;
}

/* A byte of ones wherever the byte of `a` is below that of `b`. */
INLINE __u64 bytes_below(__u64 a, __u64 b)
{
	__u64 low_difference = (a | TOP_OF_EACH_BYTE) - (b & ~TOP_OF_EACH_BYTE);

	return spread_top_bits(blend(a ^ b, b, ~low_difference));
}

/* Bytes 0, 2, 4 and 6, side by side. */
INLINE __u64 even_bytes(__u64 word)
{
	word &= 0x00ff00ff00ff00ff;
	word = (word | word >> 8) & 0x0000ffff0000ffff;
	return (__u32)(word | word >> 16);
}

/* Word `index` of the operand that a layout picks from a vector. */
INLINE __u64 planned_bytes(const struct vector *vector, struct element_layout layout, __u64 index)
{
	__u64 shift = 8 * layout.start % 64;

	if (layout.stride == 1)
		return AT(vector->words, index);
	return even_bytes(AT(vector->words, 2 * index) >> shift) |
	       even_bytes(AT(vector->words, 2 * index + 1) >> shift) << 32;
}

INLINE bool compares_known_bytes(const struct lookahead *la, __u64 count)
{
	const struct element_plan *plan = &la->plan;
	__u64 unknown = (la->first.unknown | la->second.unknown) & low_bits(count * plan->a.stride);

	return plan->operation >= ELEMENT_EQUAL && plan->operation <= ELEMENT_MINIMUM &&
	       !(unknown | plan->traits | (plan->result.size - 1));
}

/* Computes word `index` of la->outcome. */
ROUTINE int compare_bytes(struct lookahead *la, __u64 index)
{
	if (!la)
		return 0;
	__u64 a = planned_bytes(&la->first, la->plan.a, index);
	__u64 b = planned_bytes(&la->second, la->plan.b, index), result;

	switch (la->plan.operation) {
	case ELEMENT_EQUAL:
		result = spread_top_bits(~flag_nonzero_bytes(a ^ b));
		break;
	case ELEMENT_TEST:
		result = spread_top_bits(flag_nonzero_bytes(a & b));
		break;
	case ELEMENT_GREATER:
		result = bytes_below(b, a);
		break;
	case ELEMENT_GREATER_OR_EQUAL:
		result = ~bytes_below(a, b);
		break;
	case ELEMENT_MAXIMUM:
		result = blend(bytes_below(a, b), b, a);
		break;
	default:
		result = blend(bytes_below(a, b), a, b);
	}
	AT(la->outcome.words, index) = result;
	la->outcome.unknown = 0;
	return 0;
}
