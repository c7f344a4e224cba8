/* Sums and products, with the flags that they set. */
#pragma once

#include "flags.h"

/* The carry out of each bit of a + b. */
INLINE __u64 sum_carries(__u64 a, __u64 b, __u64 sum)
{
	return (a & b) | ((a | b) & ~sum);
}

/* Returns the carry and overflow flags, given the carries shifted to the top of the word. */
INLINE __u64 carry_flags(__u64 carries, __u64 subtracts)
{
	return (carries >> 63 ^ subtracts) * FLAG_CARRY |
	       ((carries ^ carries << 1) >> 63) * FLAG_OVERFLOW;
}

/*
 * Computes a + b + carry or a - b - carry, and sets the flags. A subtraction is the addition of ~b,
 * with the carry inverted before and after.
 */
INLINE struct value flagged_sum(struct lookahead *la, struct value a, struct value b,
				struct value carry, __u64 subtracts, __u64 excess)
{
	b.bits ^= -subtracts;

	__u64 unknown = a.unknown | b.unknown | carry.unknown;
	struct value sum = {a.bits + b.bits + (carry.bits ^ subtracts), unknown | -unknown};
	__u64 flags = carry_flags(sum_carries(a.bits, b.bits, sum.bits) << excess, subtracts);

	sum = flag_result(la, sum, excess, FLAG_CARRY | FLAG_OVERFLOW);
	la->flags |= flags;
	return sum;
}

INLINE __u64 multiply_high(__u64 a, __u64 b)
{
	__u64 low = (__u64)(__u32)a * (__u32)b;
	__u64 middle = (a >> 32) * (__u32)b + (low >> 32);
	__u64 other = (b >> 32) * (__u32)a + (__u32)middle;

	__u64 high = (a >> 32) * (b >> 32);

	/* clang 22 would recognize a 128-bit product here, and call a function that BPF lacks. */
	__asm__("" : "+r"(high));
	return high + (middle >> 32) + (other >> 32);
}

/* The upper half of the product of two operands, which are extended to 64 bits. */
INLINE __u64 upper_product(__u64 a, __u64 b, __u64 size, __u64 is_signed)
{
	if (size < 8)
		return a * b >> (size * 8 & 63) & size_mask(size);
	return multiply_high(a, b) - (((-(a >> 63) & b) + (-(b >> 63) & a)) & smear(is_signed));
}

/* Multiplies la->left by la->right, leaving the low half in la->left and the high in la->right. */
INLINE void multiply_operands(struct lookahead *la, __u64 size, __u64 is_signed)
{
	__u64 a = la->left.bits, b = la->right.bits, unknown = la->left.unknown | la->right.unknown;

	a = blend(smear(is_signed), sign_extend(a, size), a);
	b = blend(smear(is_signed), sign_extend(b, size), b);
	la->left = computed(a * b, unknown);
	la->right = computed(upper_product(a, b, size, is_signed), unknown);

	__u64 fitting = -sign_of(la->left.bits, size) & size_mask(size) & smear(is_signed);

	la->flags = is_nonzero(la->right.bits ^ fitting) * (FLAG_CARRY | FLAG_OVERFLOW);
	la->unknown_flags = FLAG_ZERO | FLAG_SIGN | FLAG_PARITY | (la->left.unknown & ALL_FLAGS);
}
