/* The integer instructions that are too rare to have micro-operations. */
#pragma once

#include "bpf/lookahead/arithmetic.h"
#include "fields.h"

/* The generator polynomials of crc32 and crc32c, with their bits reversed. */
#define CRC32_POLYNOMIAL 0xedb88320
#define CRC32C_POLYNOMIAL 0x82f63b78

/* udiv and sdiv. Division by zero gives zero. */
ROUTINE int run_division(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 size = operand_size(word), is_signed = bit(word, 10);
	struct value a = extended(read_general(la, rn(word), 8), size, is_signed);
	struct value b = extended(read_general(la, rm(word), 8), size, is_signed);
	__u64 a_sign = a.bits >> 63 & is_signed, b_sign = b.bits >> 63 & is_signed;
	__u64 quotient = b.bits ? negate_if(a.bits, a_sign) / negate_if(b.bits, b_sign) : 0;

	return write_general(la, rd(word),
			     computed(negate_if(quotient, a_sign ^ b_sign), a.unknown | b.unknown),
			     size);
}

/* smulh and umulh. */
ROUTINE int run_multiply_high(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	struct value a = read_general(la, rn(word), 8), b = read_general(la, rm(word), 8);

	return write_general(
		la, rd(word),
		computed(upper_product(a.bits, b.bits, 8, bit(~word, 23)), a.unknown | b.unknown),
		8);
}

ROUTINE int run_checksum(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 size = 1 << field(word, 11, 10);
	__u64 polynomial = blend(-bit(word, 12), CRC32C_POLYNOMIAL, CRC32_POLYNOMIAL);
	struct value sum =
		value_xor(read_general(la, rn(word), 4), read_general(la, rm(word), size));

	NO_UNROLL
	for (__u64 i = 0; i < 8 && i < opaque(size); i++) {
		UNROLL
		for (int step = 0; step < 8; step++)
			sum.bits = sum.bits >> 1 ^ (polynomial & -bit(sum.bits, 0));
	}
	return write_general(la, rd(word), computed(sum.bits, sum.unknown), 4);
}

/* Reverses the order of the units of `unit` bits within each group of `group` bits. */
ROUTINE __u64 reverse_units(__u64 bits, __u64 unit, __u64 group)
{
	UNROLL
	for (__u64 width = 1; width < 64; width *= 2) {
		__u64 lower = ALL_BITS / ((1ULL << width) + 1);
		__u64 swapped = (bits >> width & lower) | (bits & lower) << width;

		bits = blend(smear((group - unit) & width), swapped, bits);
	}
	return bits;
}

/* The count is known if no unknown bit lies above the highest bit that is known to be set. */
INLINE struct value leading_zeros(struct value value, __u64 size)
{
	__u64 rest = up_to_highest(value.bits & ~value.unknown);

	return computed(8 * size - count_ones(rest), value.unknown & ~rest);
}

/* rbit, rev16, rev32, rev, clz and cls, in the order of their opcodes. */
ROUTINE int run_bit_order(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 opcode = field(word, 12, 10), size = operand_size(word);
	struct value value = read_general(la, rn(word), size);

	if (opcode < 4) {
		__u64 unit = opcode ? 8 : 1, group = opcode ? 8ULL << opcode : 8 * size;

		value = (struct value){reverse_units(value.bits, unit, group),
				       reverse_units(value.unknown, unit, group)};
	} else if (opcode == 4) {
		value = leading_zeros(value, size);
	} else {
		/* The first bit that differs from the one below it ends the copies of the sign. */
		value = value_or(value_xor(value, shifted_left(value, 1)), known(1));
		value = leading_zeros(truncated(value, size), size);
	}
	return write_general(la, rd(word), value, size);
}

/* The keys are the kernel's secret, so a signature is unknown. */
INLINE int run_sign_pointer(struct lookahead *la, __u64 word)
{
	struct value pointer = read_general(la, rd(word), 8);

	pointer.unknown |= la->signature_mask;
	return write_general(la, rd(word), pointer, 8);
}
