/*
 * SSE4.2's pcmpistri and its kin, which glibc uses for strcmp, strspn and strcspn. la->first is the
 * pattern and la->second the text; la->left and la->right have a bit for each of their valid bytes.
 */
#pragma once

#include "bits.h"
#include "vector_parallel.h"

#define STRING_SIZE 16

/* Fields of the immediate. */
enum string_control {
	STRING_OF_WORDS = 1 << 0,
	STRING_SIGNED = 1 << 1,
	STRING_MODE = 3 << 2,
	STRING_NEGATED = 1 << 4,
	STRING_ONLY_VALID = 1 << 5, /* Negation leaves the invalid part alone. */
	STRING_LAST = 1 << 6,	    /* The last index, or a mask of bytes instead of bits. */
};

enum string_mode {
	EQUAL_ANY = 0 << 2,
	IN_RANGES = 1 << 2,
	EQUAL_EACH = 2 << 2,
	EQUAL_ORDERED = 3 << 2
};

/* A bit for each byte of a string that equals the same byte of two words. */
ROUTINE __u64 equal_bytes(const struct vector *string, __u64 low, __u64 high)
{
	if (!string)
		return 0;
	return ~(bytes_to_bits(string->words[0] ^ low) | bytes_to_bits(string->words[1] ^ high)
								 << 8) &
	       0xffff;
}

/*
 * Returns a bit for each byte before the terminator, or before the length that a register gives.
 * The result is unknown if one of those bytes is.
 */
INLINE struct value valid_bytes(struct lookahead *la, const struct vector *string,
				enum place length_register)
{
	if (la->instruction.opcode & 2) {
		__u64 valid = below_lowest(equal_bytes(string, 0, 0)) & 0xffff;

		return (struct value){valid, string->unknown & (valid << 1 | 1) & 0xffff};
	}
	struct value length =
		sign_extended(whole_register(la, length_register), la->instruction.size);
	__u64 count = negate_if(length.bits, length.bits >> 63);
	__u64 valid = (low_bits(count % STRING_SIZE) | smear(count / STRING_SIZE)) & 0xffff;

	return (struct value){valid, (string->unknown & valid) | length.unknown};
}

/* A bit for each byte of the text that is less than `bound`, or greater. */
INLINE __u64 bytes_beyond(struct lookahead *la, __u64 bound, __u64 greater)
{
	__u64 beyond = 0;

	for (int i = 0; i < 2; i++) {
		__u64 text = la->second.words[i];

		beyond |= byte_signs(lesser_fields(la, blend(-greater, bound, text),
						   blend(-greater, text, bound), 0x80 * EACH_BYTE))
			  << 8 * i;
	}
	return beyond;
}

/* Adds what one valid byte of the pattern contributes to la->result. */
static long match_pattern_byte(__u32 index, struct repetition *repetition)
{
	struct lookahead *la = repetition->la;
	__u64 position = bounded(index, STRING_SIZE), byte = la->first.bytes[position] * EACH_BYTE;
	__u64 mode = la->instruction.immediate & STRING_MODE;

	if (mode == IN_RANGES) {
		/* The lower bound waits in la->loaded_unknown for the upper one. */
		__u64 within = ~bytes_beyond(la, byte, position & 1) & la->right.bits;

		la->result.bits |= within & la->loaded_unknown & -(position & 1);
		la->loaded_unknown = within;
		return 0;
	}
	__u64 equal = equal_bytes(&la->second, byte, byte) & la->right.bits;

	if (mode == EQUAL_ANY)
		la->result.bits |= equal;
	else /* A match may run off the end of the vector. */
		la->result.bits &= (equal | ~0xffffULL) >> position;
	return 0;
}

INLINE __u64 match_strings(struct lookahead *la)
{
	__u64 mode = la->instruction.immediate & STRING_MODE;

	if (mode == EQUAL_EACH) {
		__u64 equal = equal_bytes(&la->first, la->second.words[0], la->second.words[1]);

		return (equal & la->left.bits & la->right.bits) | ~(la->left.bits | la->right.bits);
	}
	la->result.bits = mode == EQUAL_ORDERED ? ALL_BITS : 0;
	repeat(la, count_ones(la->left.bits), match_pattern_byte);
	return la->result.bits;
}

ROUTINE int write_string_matches(struct lookahead *la, __u64 matches, __u64 unknown)
{
	if (!la)
		return 0;
	bool last = la->instruction.immediate & STRING_LAST;

	clear_flags(la);
	la->flags = is_nonzero(matches) * FLAG_CARRY | (matches & 1) * FLAG_OVERFLOW |
		    (~la->right.bits >> 15 & 1) * FLAG_ZERO |
		    (~la->left.bits >> 15 & 1) * FLAG_SIGN;
	forget_flags(la, unknown & ALL_FLAGS);
	if (la->instruction.opcode & 1) {
		__u64 before = last && matches ? up_to_highest(matches) >> 1
					       : below_lowest(matches) & 0xffff;

		set_whole_register(la, RCX, (struct value){count_ones(before), unknown & 0x1f});
		return 0;
	}
	la->outcome.words[0] = last ? bits_to_bytes(matches) : matches;
	la->outcome.words[1] = last ? bits_to_bytes(matches >> 8) : 0;
	la->outcome.unknown = unknown;
	return write_vector_register(la, 0, STRING_SIZE);
}

ROUTINE int run_compare_strings(struct lookahead *la)
{
	if (!la)
		return 0;
	copy_vector(&la->first, &AT(la->vectors, la->instruction.reg));
	la->instruction.form.traits |= smear(la->instruction.immediate & STRING_SIGNED) & SIGNED;
	la->left = valid_bytes(la, &la->first, RAX);
	la->right = valid_bytes(la, &la->second, RDX);

	__u64 matches = match_strings(la), control = la->instruction.immediate;

	matches ^= smear(control & STRING_NEGATED) &
		   (la->right.bits | ~smear(control & STRING_ONLY_VALID));
	return write_string_matches(
		la, matches & 0xffff,
		smear(la->left.unknown | la->right.unknown | (control & STRING_OF_WORDS)));
}
