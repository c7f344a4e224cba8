/* The NEON instructions that only move bytes. la->first is Vn, and la->outcome starts as Vd. */
#pragma once

#include "float_rules.h"
#include "neon_arithmetic.h"

/* dup, ins, smov and umov. The lowest set bit of imm5 is the size, and the rest is the index. */
ROUTINE int run_element_copy(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	const __u64 dup_general = 1, ins_general = 3, smov = 5;
	__u64 size = rm(word) & -rm(word), offset = (rm(word) - size) / 2;
	__u64 opcode = field(word, 14, 11), is_between_elements = bit(word, 29);

	if (!size || size > 8)
		return stop_trace(la, STOP_FAULT);
	if (!is_between_elements && (opcode == dup_general || opcode == ins_general))
		la->left = read_general(la, rn(word), size);
	else
		la->left = read_element(&la->first, is_between_elements ? opcode & -size : offset,
					size);
	IN_ORDER();
	if (bit(word, 28))
		return write_scalar(la, rd(word), la->left, size);
	if (is_between_elements || opcode == ins_general) {
		write_element(&la->outcome, offset, size, la->left);
		return write_outcome(la, rd(word), NEON_SIZE);
	}
	if (opcode >= smov)
		return write_general(la, rd(word), extended(la->left, size, is_equal(opcode, smov)),
				     neon_size(word) / 2);
	fill_vector(&la->outcome, replicated(la->left, size));
	return write_outcome(la, rd(word), neon_size(word));
}

/* The 64 bits that the 8-bit immediate stands for, by the cmode and op fields. */
ROUTINE __u64 expand_immediate(__u64 word)
{
	__u64 byte = field(word, 18, 16) << 5 | rn(word), mode = field(word, 15, 12);
	__u64 inverts = bit(word, 29), size = 4, element;

	if (mode == 15)
		return replicated(known(arm_float_constant(4 << inverts, byte)), 4 << inverts).bits;
	if (mode == 14)
		return inverts ? bits_to_bytes(byte) : byte * EACH_BYTE;
	if (mode >= 12) {
		element = ((byte + 1) << 8 * (mode - 11)) - 1;
	} else {
		size = mode >= 8 ? 2 : 4;
		element = byte << 8 * (mode / 2 % size);
	}
	return replicated(known(element ^ -inverts), size).bits;
}

/* movi, mvni and fmov, and orr and bic with an immediate. */
INLINE int run_vector_immediate(struct lookahead *la, __u64 word)
{
	if (bit(word, 11))
		return forget_vector(la, rd(word)); /* It is in half precision. */
	fill_vector(&la->second, known(expand_immediate(word)));
	if (field(word, 15, 12) < 12 && bit(word, 12)) {
		copy_vector(&la->first, &la->outcome);
		return run_bitwise(la, word, bit(word, 29) ? ELEMENT_AND : ELEMENT_ORR);
	}
	copy_vector(&la->outcome, &la->second);
	return write_outcome(la, rd(word), neon_size(word));
}

/* For uzp, trn and zip: which element of the two registers, side by side, goes to `index`. */
INLINE __u64 permuted_element(__u64 word, __u64 index, __u64 count)
{
	__u64 part = bit(word, 14), from_second = index % 2 * count;

	if (field(word, 13, 12) == 1)
		return 2 * index + part;
	if (field(word, 13, 12) == 2)
		return (index & ~1ULL) + part + from_second;
	return (index + part * count) / 2 + from_second;
}

/* Sets one byte of the result of ext, rev, uzp, trn, zip, tbl or tbx. */
ROUTINE int shuffle_byte(struct lookahead *la, __u64 word, __u64 index)
{
	if (!la)
		return 0;
	__u64 scale = field(word, 23, 22), within = low_bits(scale);
	struct value place = known(0);

	if (bit(word, 21)) {
		__u64 group = 8 >> (bit(word, 12) << 1 | bit(word, 29));

		place.bits = index ^ ((group - 1) & ~within);
	} else if (bit(word, 29)) {
		place.bits = index + field(word, 14, 11);
	} else if (bit(word, 11)) {
		place.bits = permuted_element(word, index >> scale, neon_size(word) >> scale)
				     << scale |
			     (index & within);
	} else {
		place = read_element(&la->second, index, 1);
		/* Beyond its table, tbl gives zero, and tbx keeps the destination's byte. */
		if (!place.unknown && place.bits >= NEON_SIZE * (field(word, 14, 13) + 1)) {
			if (!bit(word, 12))
				write_element(&la->outcome, index, 1, known(0));
			return 0;
		}
	}

	struct value byte = read_element(&la->first, place.bits, 1);

	write_element(&la->outcome, index, 1, computed(byte.bits, byte.unknown | place.unknown));
	return 0;
}

/* Puts the source registers side by side in la->first, and picks each byte from there. */
ROUTINE int run_shuffle(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	if (matches(word, 0x20200800, 0)) {
		copy_neon_register(la, &la->second, 0, rm(word));
		for (__u64 i = 1; i < VECTOR_SIZE / NEON_SIZE; i++)
			copy_neon_register(la, &la->first, i * NEON_SIZE, rn(word) + i);
	} else {
		copy_neon_register(la, &la->first, neon_size(word), rm(word));
	}
	NO_UNROLL
	for (__u64 i = 0; i < NEON_SIZE && i < neon_size(word); i++)
		shuffle_byte(la, word, i);
	return write_outcome(la, rd(word), neon_size(word));
}
