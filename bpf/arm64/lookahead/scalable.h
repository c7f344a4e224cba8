/*
 * The SVE instructions that memcpy and memset use, and those that count elements. Vectors of up to
 * 512 bits are modelled, so a predicate, with its bit for each byte, fits in a word.
 */
#pragma once

#include "atomics.h"
#include "emit.h"
#include "vector_registers.h"

/* How many of a vector's elements the pattern field selects. */
ROUTINE __u64 count_by_pattern(__u64 word, __u64 vector_length)
{
	__u64 pattern = rn(word), elements = vector_length >> field(word, 23, 22);

	switch (pattern) {
	case 0:
		return up_to_highest(elements) / 2 + 1;
	case 1 ... 8:
		return pattern <= elements ? pattern : 0;
	case 9 ... 13:
		return 16ULL << (pattern - 9) <= elements ? 16 << (pattern - 9) : 0;
	case 29:
		return elements - elements % 4;
	case 30:
		return elements - elements % 3;
	case 31:
		return elements;
	default:
		return 0;
	}
}

/* ld1b to ld1d and st1b to st1d, where the elements have the same size in memory. */
INLINE int translate_predicated_access(struct lookahead *la, __u64 word)
{
	__u64 scale = field(word, 24, 23);

	if (scale != field(word, 22, 21))
		return refuse(la);
	if (bit(word, 15))
		emit_with_constant(la, UOP_ADDRESS, TEMPORARY_ADDRESS, rn(word),
				   signed_field(word, 19, 16) * la->vector_length, 8);
	else
		emit_uop(la, UOP_ADDRESS, TEMPORARY_ADDRESS,
			 address_head(rn(word), source(rm(word)), scale), 8, 0);
	return leave_access_to_machine(la, word, OP_PREDICATED_ACCESS, TEMPORARY_ADDRESS);
}

ROUTINE int translate_scalable(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 length = la->vector_length;

	if (!length)
		return refuse(la);
	if (matches(word, 0xff20f800, 0x0420e000)) { /* cntb, incb, decb and their wider forms */
		__u64 count = count_by_pattern(word, length) * (field(word, 19, 16) + 1);

		return emit_with_constant(la, UOP_ADDRESS, destination(rd(word)),
					  bit(word, 20) ? source(rd(word)) : ZERO,
					  negate_if(count, bit(word, 10)), 8);
	}
	if (matches(word, 0xffa0f800, 0x04205000)) /* addvl and addpl */
		return emit_with_constant(la, UOP_ADDRESS, rd(word), rm(word),
					  signed_field(word, 10, 5) * (length >> 3 * bit(word, 22)),
					  8);
	if (matches(word, 0xfffff800, 0x04bf5000)) /* rdvl */
		return emit_constant(la, destination(rd(word)), signed_field(word, 10, 5) * length,
				     8);
	if (length > VECTOR_SIZE)
		return refuse(la);
	if (matches(word, 0xff20e400, 0x25200400))
		return leave_to_machine(la, word, OP_WHILE);
	if (matches(word, 0xfe10e000, 0xa400a000) || matches(word, 0xfe10e000, 0xe400e000) ||
	    matches(word, 0xbe00e000, 0xa4004000))
		return translate_predicated_access(la, word);
	if (matches(word, 0xff3ffc10, 0x2518e000) || matches(word, 0xfffffff0, 0x2518e400))
		return leave_to_machine(la, word, OP_SET_PREDICATE);
	if (matches(word, 0xff3ffc00, 0x05203800) || matches(word, 0xff3fc000, 0x2538c000))
		return leave_to_machine(la, word, OP_BROADCAST);
	return refuse(la);
}

/* A predicate's bit for the lowest byte of each element of 2^scale bytes. */
INLINE __u64 element_starts(__u64 scale)
{
	return ALL_BITS / low_bits(1 << scale);
}

INLINE __u64 first_elements(__u64 word, __u64 count)
{
	__u64 scale = field(word, 23, 22);

	return element_starts(scale) & low_bits(count << scale);
}

/* ptrue and pfalse. */
ROUTINE int run_set_predicate(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 count = bit(word, 10) ? 0 : count_by_pattern(word, la->vector_length);

	AT(la->predicates, word) = known(first_elements(word, count));
	return 0;
}

/* whilelt, whilele, whilelo and whilels. */
ROUTINE int run_while(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 size = 4 << bit(word, 12), is_signed = bit(~word, 11), or_equal = bit(word, 4);
	struct value from = extended(read_general(la, rn(word), 8), size, is_signed);
	struct value to = extended(read_general(la, rm(word), 8), size, is_signed);
	__u64 elements = la->vector_length >> field(word, 23, 22), count = to.bits - from.bits;

	/* Nothing exceeds the largest number, since the counter wraps around. */
	if (or_equal && to.bits == size_mask(size) >> is_signed)
		count = elements;
	else if (is_less(to.bits, from.bits, is_signed))
		count = 0;
	else
		count = count < elements ? count + or_equal : elements;

	__u64 any = is_nonzero(count), unknown = from.unknown | to.unknown;

	AT(la->predicates, word) = computed(first_elements(word, count), unknown);
	return write_nzcv(
		la,
		computed(any << 3 | (any ^ 1) << 2 | is_nonzero(elements - count) << 1, unknown));
}

/* dup of a general register or an immediate. */
ROUTINE int run_broadcast(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	struct value element = bit(word, 29) ? known(signed_field(word, 12, 5) << 8 * bit(word, 13))
					     : AT(la->registers, rn(word));

	fill_vector(vector_register(la, rd(word)), replicated(element, 1 << field(word, 23, 22)));
	return 0;
}

/* Inactive elements are not accessed, and a load makes them zero. */
ROUTINE int run_predicated_access(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 scale = field(word, 24, 23), stores = bit(word, 30);
	struct value predicate = masked(AT(la->predicates, field(word, 12, 10)),
					element_starts(scale) & low_bits(la->vector_length));
	__u64 active = predicate.bits * low_bits(1 << scale);
	__u64 size = count_ones(up_to_highest(active));
	struct vector *vector = vector_register(la, rd(word));

	if (predicate.unknown)
		return stores ? stop_trace(la, STOP_UNKNOWN_STORE) : forget_vector(la, rd(word));
	if (stores) {
		copy_vector(&la->transfer, vector);
		if (active)
			store_bytes(la, la->address, size, active);
		return 0;
	}
	if (active)
		load_bytes(la, la->address, size);
	vector->unknown = la->transfer.unknown & active;
	for (int i = 0; i < VECTOR_WORDS; i++) {
		vector->words[i] = la->transfer.words[i] & bits_to_bytes(active >> 8 * i);
		IN_ORDER();
	}
	return 0;
}
