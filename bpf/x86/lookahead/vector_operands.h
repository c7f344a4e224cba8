/*
 * A vector instruction reads la->first (reg, or vvvv) and la->second (r/m) and leaves
 * la->outcome. This file brings them in and out, with AVX-512's masking.
 */
#pragma once

#include "strings.h"
#include "vector_opcodes.h"

/* The lowest bit of each field, in a word cut into fields of `width` bits. */
INLINE __u64 field_starts(__u64 width)
{
	return ALL_BITS / low_bits(width);
}

/* Fills each field whose top bit is set, and clears the others. `tops` has every top bit. */
INLINE __u64 fill_fields(__u64 word, __u64 tops, __u64 width)
{
	word &= tops;
	return word | (word - (word >> (width - 1) % 64));
}

INLINE __u64 nonzero_fields(__u64 word, __u64 tops, __u64 width)
{
	return fill_fields(word | ((word & ~tops) + ~tops), tops, width);
}

/* Given a bit for each byte, sets those of every element that has one. */
INLINE __u64 whole_elements(__u64 bytes, __u64 element)
{
	return nonzero_fields(bytes, field_starts(element) << (element - 1) % 64, element);
}

/* Expands a mask with a bit for each element to one with a bit for each byte. */
ROUTINE __u64 elements_to_bytes(__u64 elements, __u64 element)
{
	NO_UNROLL
	for (int i = 0; i < 3 && element > 1; i++, element /= 2) {
		elements &= 0xffffffff;
		elements = (elements | elements << 16) & 0x0000ffff0000ffffULL;
		elements = (elements | elements << 8) & 0x00ff00ff00ff00ffULL;
		elements = (elements | elements << 4) & 0x0f * EACH_BYTE;
		elements = (elements | elements << 2) & 0x33 * EACH_BYTE;
		elements = ((elements | elements << 1) & 0x55 * EACH_BYTE) * 3;
	}
	return elements;
}

/* Does the reverse, by keeping the bit of each element's last byte. */
ROUTINE __u64 bytes_to_elements(__u64 bytes, __u64 element)
{
	NO_UNROLL
	for (int i = 0; i < 3 && element > 1; i++, element /= 2) {
		bytes = bytes >> 1 & 0x55 * EACH_BYTE;
		bytes = (bytes | bytes >> 1) & 0x33 * EACH_BYTE;
		bytes = (bytes | bytes >> 2) & 0x0f * EACH_BYTE;
		bytes = (bytes | bytes >> 4) & 0x00ff00ff00ff00ffULL;
		bytes = (bytes | bytes >> 8) & 0x0000ffff0000ffffULL;
		bytes = (bytes | bytes >> 16) & 0xffffffff;
	}
	return bytes;
}

/* Reads an element, extended with zeros. */
INLINE struct value element_at(const struct vector *vector, __u64 offset, __u64 size)
{
	offset = bounded(offset, VECTOR_SIZE);
	return computed(*(const unaligned_u64 *)((const __u8 *)vector + offset) & size_mask(size),
			vector->unknown >> offset & low_bits(size));
}

INLINE void set_element_at(struct vector *vector, __u64 offset, __u64 size, struct value value)
{
	offset = bounded(offset, VECTOR_SIZE);

	unaligned_u64 *word = (unaligned_u64 *)((__u8 *)vector + offset);

	*word = blend(size_mask(size), value.bits, *word);
	vector->unknown = blend(low_bits(size) << offset, smear(value.unknown & size_mask(size)),
				vector->unknown);
}

/* The bytes of r/m that the instruction uses. */
INLINE __u64 rm_size(const struct lookahead *la)
{
	return la->instruction.form.shape;
}

ROUTINE int read_vector_operands(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	bool to_rm = la->instruction.form.traits & TO_RM;
	__u64 destination = to_rm ? instruction->rm : instruction->reg;

	copy_vector(&la->first,
		    &AT(la->vectors, instruction->encoding == ENCODING_LEGACY ? destination
									      : instruction->vvvv));
	if (to_rm || !instruction->in_memory) {
		copy_vector(&la->second,
			    &AT(la->vectors, to_rm ? instruction->reg : instruction->rm));
	} else if (instruction->broadcast) {
		struct value element = read_operand(la, PLACE_MEMORY, rm_size(la));

		fill_vector(&la->second, element.bits, element.unknown, rm_size(la));
	} else {
		load_bytes(la, la->address, rm_size(la));
		copy_vector(&la->second, &la->transfer);
	}
	return 0;
}

/* The elements that the instruction's mask lets through. */
INLINE struct value selected_elements(struct lookahead *la)
{
	return la->instruction.mask ? AT(la->masks, la->instruction.mask) : known(ALL_BITS);
}

/* Puts `old`, or zeros, into the elements of la->outcome that the mask leaves out. */
ROUTINE int apply_write_mask(struct lookahead *la, __u64 old_register)
{
	if (!la)
		return 0;
	struct value selected = AT(la->masks, la->instruction.mask);
	__u64 chosen = elements_to_bytes(selected.bits, la->instruction.form.element);
	__u64 uncertain = elements_to_bytes(selected.unknown, la->instruction.form.element);
	const struct vector *old = &AT(la->vectors, old_register);
	__u64 kept = (__u64)la->instruction.zeroing - 1;

	la->outcome.unknown = blend(chosen, la->outcome.unknown, old->unknown & kept) | uncertain;
	NO_UNROLL
	for (int i = 0; i < VECTOR_WORDS; i++, chosen >>= 8)
		la->outcome.words[i] =
			blend(bits_to_bytes(chosen), la->outcome.words[i], old->words[i] & kept);
	return 0;
}

/* Writes `size` bytes, a multiple of 8, of la->outcome. Only SSE keeps what lies above 16. */
ROUTINE int write_vector_register(struct lookahead *la, __u64 number, __u64 size)
{
	if (!la)
		return 0;
	if (la->instruction.mask)
		apply_write_mask(la, number);

	struct vector *vector = &AT(la->vectors, number);
	__u64 written = low_bits(size), unknown = la->outcome.unknown & written;

	if (la->instruction.encoding == ENCODING_LEGACY) {
		vector->words[0] = la->outcome.words[0];
		vector->words[1] = la->outcome.words[1] & -(written >> 8 & 1);
		vector->unknown = blend(0xffff, unknown, vector->unknown);
		return 0;
	}
	for (int i = 0; i < VECTOR_WORDS; i++)
		vector->words[i] = la->outcome.words[i] & -opaque(written >> 8 * i & 1);
	vector->unknown = unknown;
	return 0;
}

ROUTINE int store_vector(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 chosen = ALL_BITS;

	copy_vector(&la->transfer, &la->outcome);
	if (la->instruction.mask) {
		struct value selected = AT(la->masks, la->instruction.mask);

		/* Where the mask is unknown, so is what the memory holds afterwards. */
		la->transfer.unknown |=
			elements_to_bytes(selected.unknown, la->instruction.form.element);
		chosen = elements_to_bytes(selected.bits | selected.unknown,
					   la->instruction.form.element);
	}
	store_bytes(la, la->address, rm_size(la), chosen);
	return 0;
}

/* Sends la->outcome where the instruction's form says. */
INLINE int write_vector_outcome(struct lookahead *la, __u64 size)
{
	if (!(la->instruction.form.traits & TO_RM))
		return write_vector_register(la, la->instruction.reg, size);
	if (la->instruction.in_memory)
		return store_vector(la);
	return write_vector_register(la, la->instruction.rm, size);
}

/* The sign of each element of la->outcome, in la->result. */
ROUTINE int collect_signs(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 used = low_bits(la->instruction.vector_size), signs = 0;

	for (int i = 0; i < VECTOR_WORDS; i++)
		signs |= byte_signs(la->outcome.words[i]) << 8 * i;
	la->result = (struct value){signs & used, la->outcome.unknown & used};
	if (la->instruction.form.element > 1) {
		la->result.bits = bytes_to_elements(la->result.bits, la->instruction.form.element);
		la->result.unknown =
			bytes_to_elements(la->result.unknown, la->instruction.form.element);
	}
	return 0;
}

INLINE int write_signs_to_mask(struct lookahead *la)
{
	collect_signs(la);
	AT(la->masks, la->instruction.reg) = value_and(la->result, selected_elements(la));
	return 0;
}
