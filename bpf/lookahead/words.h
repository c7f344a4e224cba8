/*
 * Arithmetic on 64-bit words. It avoids branches: BPF has no conditional move, and every branch
 * costs a misprediction when run and a second path when verified.
 */
#pragma once

#include "platform.h"

#define ALL_BITS (~0ULL)
#define EACH_BYTE 0x0101010101010101ULL

/* Hides how a word was made, or clang would turn the arithmetic back into a branch. */
INLINE __u64 opaque(__u64 word)
{
	__asm__("" : "+r"(word));
	return word;
}

/* Returns 1 or 0. */
INLINE __u64 is_nonzero(__u64 word)
{
	return (word | opaque(-word)) >> 63;
}

/* Returns 1 or 0. Both numbers must be below 2^63. */
INLINE __u64 is_equal(__u64 a, __u64 b)
{
	return opaque((a ^ b) - 1) >> 63;
}

INLINE __u64 negate_if(__u64 word, __u64 negative)
{
	return (word ^ -negative) + negative;
}

/* Returns all ones if any bit is set, and otherwise 0. */
INLINE __u64 smear(__u64 word)
{
	return -is_nonzero(word);
}

/* The bits of `chosen` where `mask` is set, and of `other` elsewhere. */
INLINE __u64 blend(__u64 mask, __u64 chosen, __u64 other)
{
	return other ^ ((chosen ^ other) & mask);
}

/* Both numbers must be below 2^63. */
INLINE __u64 smaller(__u64 a, __u64 b)
{
	return b + ((a - b) & opaque((__s64)(a - b) >> 63));
}

/* Returns a mask of the lowest `count` bits, from 0 to 64. */
INLINE __u64 low_bits(__u64 count)
{
	return ((1ULL << (count & 63)) - 1) | -(count >> 6 & 1);
}

/* How many bits of a word lie above an operand of 1 to 8 bytes. */
INLINE __u64 excess_bits(__u64 size)
{
	return -(size * 8) & 63;
}

INLINE __u64 size_mask(__u64 size)
{
	return ALL_BITS >> excess_bits(size);
}

INLINE __u64 sign_extend(__u64 word, __u64 size)
{
	return (__s64)(word << excess_bits(size)) >> excess_bits(size);
}

INLINE __u64 sign_of(__u64 word, __u64 size)
{
	return word << excess_bits(size) >> 63;
}

INLINE __u64 count_ones(__u64 word)
{
	word -= word >> 1 & 0x55 * EACH_BYTE;
	word = (word & 0x33 * EACH_BYTE) + (word >> 2 & 0x33 * EACH_BYTE);
	return ((word + (word >> 4)) & 0x0f * EACH_BYTE) * EACH_BYTE >> 56;
}

/* The bits below the lowest set bit; all of them for 0. */
INLINE __u64 below_lowest(__u64 word)
{
	return (word - 1) & opaque(~word);
}

/* The highest set bit and all below it. */
INLINE __u64 up_to_highest(__u64 word)
{
	for (int shift = 1; shift < 64; shift *= 2)
		word |= word >> shift;
	return word;
}

/* The top bit of each byte, packed into 8 bits. */
INLINE __u64 byte_signs(__u64 word)
{
	return (word & 0x80 * EACH_BYTE) * 0x0002040810204081ULL >> 56;
}

/* Sets the top bit of each byte that is not 0. The other bits mean nothing. */
INLINE __u64 flag_nonzero_bytes(__u64 word)
{
	return word | ((word & 0x7f * EACH_BYTE) + 0x7f * EACH_BYTE);
}

/* A bit for each byte that is not 0. */
INLINE __u64 bytes_to_bits(__u64 word)
{
	return byte_signs(flag_nonzero_bytes(word));
}

/* A byte of ones for each of the low 8 bits that is set. */
INLINE __u64 bits_to_bytes(__u64 bits)
{
	__u64 spread = (bits & 0xff) * EACH_BYTE & 0x8040201008040201ULL;

	return ((spread + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE) * 0xff;
}
