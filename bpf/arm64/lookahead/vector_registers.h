/* Reading and writing the vector registers, and their elements. */
#pragma once

#include "fields.h"

INLINE struct vector *vector_register(struct lookahead *la, __u64 number)
{
	return pinned(&AT(la->vectors, number));
}

/* The `size` bytes from byte `offset` on. */
INLINE struct value read_element(const struct vector *vector, __u64 offset, __u64 size)
{
	offset = bounded(offset, VECTOR_SIZE);
	return truncated((struct value){*(const unaligned_u64 *)((const __u8 *)vector + offset),
					bits_to_bytes(vector->unknown >> offset)},
			 size);
}

INLINE void write_element(struct vector *vector, __u64 offset, __u64 size, struct value value)
{
	offset = bounded(offset, VECTOR_SIZE);

	unaligned_u64 *cell = (unaligned_u64 *)((__u8 *)vector + offset);

	*cell = blend(size_mask(size), value.bits, *cell);
	vector->unknown = blend(low_bits(size) << offset, bytes_to_bits(value.unknown) << offset,
				vector->unknown);
}

/* Copies an element of `size` bytes into every place of a word. */
INLINE struct value replicated(struct value element, __u64 size)
{
	__u64 ones = ALL_BITS / size_mask(size);

	element = truncated(element, size);
	return (struct value){element.bits * ones, element.unknown * ones};
}

INLINE void fill_vector(struct vector *vector, struct value word)
{
	for (int i = 0; i < VECTOR_WORDS; i++)
		vector->words[i] = word.bits;
	vector->unknown = bytes_to_bits(word.unknown) * EACH_BYTE;
}

/* Writes the first 8 or 16 bytes of la->outcome to a register, and clears the rest of that. */
ROUTINE int write_outcome(struct lookahead *la, __u64 number, __u64 size)
{
	if (!la)
		return 0;
	struct vector *vector = vector_register(la, number);

	clear_vector(vector);
	vector->words[0] = la->outcome.words[0];
	vector->words[1] = la->outcome.words[1] & -bit(size, 4);
	vector->unknown = la->outcome.unknown & low_bits(size);
	return 0;
}

INLINE int write_scalar(struct lookahead *la, __u64 number, struct value value, __u64 size)
{
	set_low_word(&la->outcome, truncated(value, size));
	return write_outcome(la, number, 8);
}

/* This is all that an instruction does here if it is not modelled and only writes a vector. */
INLINE int forget_vector(struct lookahead *la, __u64 number)
{
	vector_register(la, number)->unknown = ALL_BITS;
	return 0;
}
