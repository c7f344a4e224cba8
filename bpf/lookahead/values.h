/* Numbers and vectors of which any part may be unknown. */
#pragma once

#include "words.h"

#define VECTOR_SIZE 64
#define VECTOR_WORDS (VECTOR_SIZE / 8)

/* A set bit of `unknown` means that the same bit of `bits` means nothing. */
struct value {
	__u64 bits;
	__u64 unknown;
};

struct vector {
	union {
		__u8 bytes[VECTOR_SIZE];
		__u64 words[VECTOR_WORDS];
	};
	/*
	 * A bit is set for each unknown byte. Being last, this member also keeps a word that is
	 * read from the last bytes within the structure.
	 */
	__u64 unknown;
};

INLINE struct value known(__u64 bits)
{
	return (struct value){bits, 0};
}

INLINE struct value unknown_value(void)
{
	return (struct value){0, ALL_BITS};
}

/* Makes a result that is wholly unknown if any bit of `unknown_inputs` is set. */
INLINE struct value computed(__u64 bits, __u64 unknown_inputs)
{
	return (struct value){bits, smear(unknown_inputs)};
}

INLINE struct value masked(struct value value, __u64 mask)
{
	return (struct value){value.bits & mask, value.unknown & mask};
}

INLINE struct value truncated(struct value value, __u64 size)
{
	return masked(value, size_mask(size));
}

INLINE struct value sign_extended(struct value value, __u64 size)
{
	return (struct value){sign_extend(value.bits, size), sign_extend(value.unknown, size)};
}

INLINE struct value bit_of(struct value value, __u64 position)
{
	return (struct value){value.bits >> position % 64 & 1, value.unknown >> position % 64 & 1};
}

/* Returns 1 or 0. The answer is known as soon as one bit is known to be set. */
INLINE struct value is_zero(struct value value)
{
	__u64 zero = 1 - is_nonzero(value.bits & ~value.unknown);

	return (struct value){zero, zero & is_nonzero(value.unknown)};
}

/* One known 0 makes a bit of `and` known, and one known 1 does the same for `or`. */
INLINE struct value value_and(struct value a, struct value b)
{
	return (struct value){a.bits & b.bits, (a.unknown | b.unknown) & (a.bits | a.unknown) &
						       (b.bits | b.unknown)};
}

INLINE struct value value_not(struct value a)
{
	return (struct value){~a.bits, a.unknown};
}

INLINE struct value value_or(struct value a, struct value b)
{
	return value_not(value_and(value_not(a), value_not(b)));
}

INLINE struct value value_xor(struct value a, struct value b)
{
	return (struct value){a.bits ^ b.bits, a.unknown | b.unknown};
}

/* A sum is known below its lowest unknown input bit. */
INLINE struct value value_add(struct value a, struct value b)
{
	__u64 unknown = a.unknown | b.unknown;

	return (struct value){a.bits + b.bits, unknown | -unknown};
}

/* If the condition is unknown, so is every bit in which the candidates may differ. */
INLINE struct value choose(struct value condition, struct value chosen, struct value other)
{
	__u64 differing = (chosen.bits ^ other.bits) | chosen.unknown | other.unknown;

	return (struct value){blend(-condition.bits, chosen.bits, other.bits),
			      blend(-condition.bits, chosen.unknown, other.unknown) |
				      (differing & -condition.unknown)};
}

/* Puts the low `size` bytes of `part` into `whole`, from bit `shift` on. */
INLINE struct value merged(struct value whole, struct value part, __u64 size, __u64 shift)
{
	__u64 written = size_mask(size) << shift % 64;

	return (struct value){blend(written, part.bits << shift % 64, whole.bits),
			      blend(written, part.unknown << shift % 64, whole.unknown)};
}

INLINE void copy_vector_bytes(void *to, const void *from)
{
	for (int i = 0; i < VECTOR_WORDS; i++)
		((unaligned_u64 *)to)[i] = ((const unaligned_u64 *)from)[i];
}

INLINE void copy_vector(struct vector *to, const struct vector *from)
{
	copy_vector_bytes(to->bytes, from->bytes);
	to->unknown = from->unknown;
}

INLINE void clear_vector(struct vector *vector)
{
	for (int i = 0; i < VECTOR_WORDS; i++)
		vector->words[i] = 0;
	vector->unknown = 0;
}

/* The first word of a vector. */
INLINE struct value low_word(const struct vector *vector)
{
	return (struct value){vector->words[0], bits_to_bytes(vector->unknown)};
}

INLINE void set_low_word(struct vector *vector, struct value value)
{
	vector->words[0] = value.bits;
	vector->unknown = bytes_to_bits(value.unknown);
}
