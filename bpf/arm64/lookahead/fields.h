/* The fields of an A64 instruction, under the names that Arm's manual gives them. */
#pragma once

#include "bpf/lookahead/quiet.h"

/* Bits `high` down to `low`. */
INLINE __u64 field(__u64 word, __u64 high, __u64 low)
{
	return word >> low & low_bits(high - low + 1);
}

INLINE __u64 signed_field(__u64 word, __u64 high, __u64 low)
{
	return (__s64)(word << (63 - high)) >> (63 - high + low);
}

INLINE __u64 bit(__u64 word, __u64 position)
{
	return opaque(word >> position) & 1;
}

INLINE bool matches(__u64 word, __u32 mask, __u32 pattern)
{
	return (word & mask) == pattern;
}

/* Also Rt, the register that a load or store transfers. */
INLINE __u64 rd(__u64 word)
{
	return field(word, 4, 0);
}

INLINE __u64 rn(__u64 word)
{
	return field(word, 9, 5);
}

/* Also Rt2, the second register of a pair. */
INLINE __u64 ra(__u64 word)
{
	return field(word, 14, 10);
}

/* Also Rs, the operand of an atomic instruction. */
INLINE __u64 rm(__u64 word)
{
	return field(word, 20, 16);
}

/* The size of an integer operand in bytes, by the sf bit. */
INLINE __u64 operand_size(__u64 word)
{
	return 4 << bit(word, 31);
}

/* The core's register for one that is read, where 31 means the zero register. */
INLINE __u64 source(__u64 number)
{
	return number + opaque(number + 1) / 32 * (ZERO - 31);
}

/* The same for one that is written. */
INLINE __u64 destination(__u64 number)
{
	return number + opaque(number + 1) / 32 * (DISCARDED - 31);
}

INLINE struct value read_general(const struct lookahead *la, __u64 number, __u64 size)
{
	const struct value *value = &AT(la->registers, source(number));

	/* Given the structure itself, clang 14 would copy it a byte at a time. */
	return truncated((struct value){value->bits, value->unknown}, size);
}

INLINE int write_general(struct lookahead *la, __u64 number, struct value value, __u64 size)
{
	set_register(la, bounded(destination(number), 64), truncated(value, size));
	return 0;
}

/* Extends the low `size` bytes with their sign if `is_signed` is 1, or with zeros if it is 0. */
INLINE struct value extended(struct value value, __u64 size, __u64 is_signed)
{
	return masked(sign_extended(value, size), size_mask(size) | -is_signed);
}
