/*
 * SSE's and AVX's scalar operations: IEEE 754, and what x86 chooses where that leaves a choice.
 * `a` is the first source. No operation goes more than two calls deep.
 */
#pragma once

#include "bpf/lookahead/float/arithmetic.h"
#include "bpf/lookahead/float/conversions.h"

/* A NaN result is the first NaN operand, made quiet, or else a negative NaN with no payload. */
ROUTINE __u64 x86_float_result(__u64 size, __u64 result, __u64 a, __u64 b, __u64 c)
{
	struct float_format format = float_format(size);

	if (result != float_nan(format))
		return result;

	__u64 nan = blend(-float_is_nan(format, c), c, format.sign_bit);
	nan = blend(-float_is_nan(format, b), b, nan);
	nan = blend(-float_is_nan(format, a), a, nan);
	return (nan | result) & size_mask(size);
}

INLINE __u64 x86_float_add(struct float_unit *unit, __u64 a, __u64 b)
{
	return x86_float_result(unit->size, float_add(unit, a, b), a, b, 0);
}

INLINE __u64 x86_float_subtract(struct float_unit *unit, __u64 a, __u64 b)
{
	return x86_float_result(unit->size, float_subtract(unit, a, b), a, b, 0);
}

INLINE __u64 x86_float_multiply(struct float_unit *unit, __u64 a, __u64 b)
{
	return x86_float_result(unit->size, float_multiply(unit, a, b), a, b, 0);
}

INLINE __u64 x86_float_divide(struct float_unit *unit, __u64 a, __u64 b)
{
	return x86_float_result(unit->size, float_divide(unit, a, b), a, b, 0);
}

INLINE __u64 x86_float_square_root(struct float_unit *unit, __u64 a)
{
	return x86_float_result(unit->size, float_square_root(unit, a), a, 0, 0);
}

/* Bits 1 and 2 of the opcodes of vfmadd, vfmsub, vfnmadd and vfnmsub. */
#define X86_NEGATE_ADDEND 2
#define X86_NEGATE_PRODUCT 4

/* a * b + c, with the operands in the order that the mnemonic's digits give. No NaN is negated. */
INLINE __u64 x86_float_fused(struct float_unit *unit, __u64 a, __u64 b, __u64 c, __u64 negations)
{
	__u64 sign_bit = float_format(unit->size).sign_bit;
	__u64 result = float_fused(unit, a ^ (smear(negations & X86_NEGATE_PRODUCT) & sign_bit), b,
				   c ^ (smear(negations & X86_NEGATE_ADDEND) & sign_bit));

	return x86_float_result(unit->size, result, a, b, c);
}

/* roundss and roundsd. */
INLINE __u64 x86_float_to_integral(struct float_unit *unit, __u64 a, enum float_rounding rounding)
{
	return x86_float_result(unit->size, float_to_integral(unit, a, rounding), a, 0, 0);
}

/* cvtss2sd and cvtsd2ss. A NaN keeps its sign, and the top of its payload. */
INLINE __u64 x86_float_to_other_size(struct float_unit *unit, __u64 a)
{
	__u64 result = float_to_other_size(unit, a), size = unit->size;

	if (!float_is_nan(float_format(size), a))
		return result;
	if (size == 4)
		return result | a >> 31 << 63 | (a & low_bits(23)) << (52 - 23);
	return result | a >> 63 << 31 | (a >> (52 - 23) & low_bits(23));
}

/* cvtsd2si and its kin. What does not fit gives the most negative integer. */
INLINE __u64 x86_float_to_integer(struct float_unit *unit, __u64 a, __u64 size,
				  enum float_rounding rounding)
{
	struct float_unit own = {.size = unit->size};
	__u64 result = float_to_integer(&own, a, size, rounding);

	unit->events |= own.events;
	return result |
	       (smear(own.events & FLOAT_INVALID) & ~(size_mask(size) >> 1) & size_mask(size));
}

/* ZF, PF and CF where RFLAGS has them, after comisd (which signals) or ucomisd. */
INLINE __u64 x86_float_compare_flags(struct float_unit *unit, __u64 a, __u64 b, bool is_signalling)
{
	__u64 order = float_compare(unit, a, b, is_signalling);

	return is_nonzero(order & (FLOAT_EQUAL | FLOAT_UNORDERED)) << 6 |
	       is_nonzero(order & FLOAT_UNORDERED) << 2 |
	       is_nonzero(order & (FLOAT_LESS | FLOAT_UNORDERED));
}

/*
 * cmpss and cmpsd: an operand of ones if the predicate holds, or 0. Its low two bits choose equal,
 * less, less or equal, or unordered. The next three each invert something: the answer, the answer
 * for a NaN, and whether it signals.
 */
INLINE __u64 x86_float_test(struct float_unit *unit, __u64 a, __u64 b, __u64 predicate)
{
	const __u64 relations = FLOAT_EQUAL | FLOAT_LESS << 4 | (FLOAT_LESS | FLOAT_EQUAL) << 8 |
				FLOAT_UNORDERED << 12;
	__u64 accepted = relations >> (predicate & 3) * 4 ^ smear(predicate & 4) ^
			 (smear(predicate & 8) & FLOAT_UNORDERED);
	__u64 is_signalling = (predicate ^ predicate >> 1 ^ predicate >> 4) & 1;

	return smear(float_compare(unit, a, b, is_signalling) & accepted) & size_mask(unit->size);
}

/* Both give `b` as it is when either operand is a NaN, or both are zeros. */
INLINE __u64 x86_float_minimum(struct float_unit *unit, __u64 a, __u64 b)
{
	return blend(smear(float_compare(unit, a, b, true) & FLOAT_LESS), a, b) &
	       size_mask(unit->size);
}

INLINE __u64 x86_float_maximum(struct float_unit *unit, __u64 a, __u64 b)
{
	return blend(smear(float_compare(unit, a, b, true) & FLOAT_GREATER), a, b) &
	       size_mask(unit->size);
}
