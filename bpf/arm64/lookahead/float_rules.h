/* Scalar floating point: IEEE 754, and what Arm chooses where that leaves a choice. */
#pragma once

#include "bpf/lookahead/float/arithmetic.h"
#include "bpf/lookahead/float/conversions.h"

/* Fields of FPCR. All are 0 when a program starts. */
#define FPCR_ALTERNATE_BEHAVIOUR 0x7
#define FPCR_TRAPS 0x9f00
#define FPCR_ROUNDING 0xc00000
#define FPCR_FLUSH_TO_ZERO 0x1000000
#define FPCR_DEFAULT_NAN 0x2000000
#define FPCR_ALWAYS_IMPLEMENTED 0x7c00000ULL

/* Arm has one more than enum float_rounding. */
#define FLOAT_TO_NEAREST_AWAY (FLOAT_TOWARD_ZERO + 1)

/* The fields of FPCR that could change the result of an operation that met these events. */
INLINE __u64 fpcr_fields_that_matter(__u64 events, __u64 gave_nan)
{
	__u64 rounds = events & (FLOAT_INEXACT | FLOAT_CANCELLED | FLOAT_OVERFLOW);

	return FPCR_ALTERNATE_BEHAVIOUR | (smear(events) & FPCR_TRAPS) |
	       (smear(rounds) & FPCR_ROUNDING) |
	       (smear(events & FLOAT_SUBNORMAL) & FPCR_FLUSH_TO_ZERO) |
	       (-gave_nan & FPCR_DEFAULT_NAN);
}

INLINE __u64 is_quiet_nan(struct float_format format, __u64 bits)
{
	return float_is_below(float_magnitude(format, bits), float_nan(format)) ^ 1;
}

INLINE __u64 is_signalling_nan(struct float_format format, __u64 bits)
{
	return float_is_nan(format, bits) ^ is_quiet_nan(format, bits);
}

/* A NaN result is the first signalling operand made quiet, or else the first quiet one. */
ROUTINE __u64 arm_float_result(__u64 size, __u64 result, __u64 a, __u64 b, __u64 c)
{
	struct float_format format = float_format(size);

	if (result != float_nan(format))
		return result;

	__u64 nan = c & -float_is_nan(format, c);

	nan = blend(-float_is_nan(format, b), b, nan);
	nan = blend(-float_is_nan(format, a), a, nan);
	nan = blend(-is_signalling_nan(format, c), c, nan);
	nan = blend(-is_signalling_nan(format, b), b, nan);
	nan = blend(-is_signalling_nan(format, a), a, nan);
	return nan | result;
}

/* a * b + c. Infinity times zero gives the default NaN even if c is a quiet one. */
INLINE __u64 arm_float_fused(struct float_unit *unit, __u64 a, __u64 b, __u64 c)
{
	__u64 result = float_fused(unit, a, b, c);
	struct float_format format = float_format(unit->size);
	__u64 x = float_magnitude(format, a), y = float_magnitude(format, b);

	if (is_quiet_nan(format, c) && (x | y) == format.infinity && (!x || !y))
		return float_invalid(unit, format);
	return arm_float_result(unit->size, result, c, a, b);
}

/* fmax and fmin, for which +0 is greater than -0. fmaxnm and fminnm prefer a number to a NaN. */
ROUTINE __u64 arm_float_extreme(struct float_unit *unit, __u64 a, __u64 b, __u64 wanted_order,
				__u64 prefers_numbers)
{
	if (!unit)
		return 0;
	__u64 order = float_compare(unit, a, b, false);
	struct float_format format = float_format(unit->size);

	if (order == FLOAT_EQUAL)
		return wanted_order == FLOAT_GREATER ? a & b : a | b;
	if (order != FLOAT_UNORDERED)
		return order == wanted_order ? a : b;
	if (prefers_numbers && is_quiet_nan(format, a) & ~float_is_nan(format, b))
		return b;
	if (prefers_numbers && is_quiet_nan(format, b) & ~float_is_nan(format, a))
		return a;
	return arm_float_result(unit->size, float_nan(format), a, b, 0);
}

/* fcvt between a single and a double. A NaN keeps its sign, and the top of its payload. */
INLINE __u64 arm_float_to_other_size(struct float_unit *unit, __u64 a)
{
	__u64 result = float_to_other_size(unit, a);

	if (!float_is_nan(float_format(unit->size), a))
		return result;
	if (unit->size == 4)
		return result | a >> 31 << 63 | (a & low_bits(23)) << (52 - 23);
	return result | a >> 63 << 31 | (a >> (52 - 23) & low_bits(23));
}

/* significand / 2^count as a whole number, in any of Arm's five roundings. */
ROUTINE __u64 arm_round_off(struct float_unit *unit, __u64 sign, __u64 significand, __u64 count,
			    __u64 rounding)
{
	if (!unit)
		return 0;
	__u64 whole = float_round_off(unit, sign, significand, count, rounding);

	/* float_round_off() takes the rounding that it does not know for one toward zero. */
	if (rounding == FLOAT_TO_NEAREST_AWAY && count - 1 < 64)
		whole += significand >> (count - 1) & 1;
	return whole;
}

/* frintn and its kin. */
ROUTINE __u64 arm_float_to_integral(struct float_unit *unit, __u64 a, __u64 rounding)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);
	__u64 sign = a & format.sign_bit;

	if (float_screen(unit, format, a))
		return a | float_nan(format);

	struct float_parts x = float_unpack(unit, format, a);

	if (x.exponent >= 0)
		return a;
	return float_pack(unit, sign,
			  arm_round_off(unit, sign, x.significand, -x.exponent, rounding), 0, 0);
}

/* The magnitude of a * 2^fraction_bits as a whole number. It is 0 for a NaN, and saturates. */
ROUTINE __u64 arm_float_to_magnitude(struct float_unit *unit, __u64 a, __u64 fraction_bits,
				     __u64 rounding)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);

	if (float_screen(unit, format, a)) {
		unit->events |= FLOAT_INVALID;
		return 0;
	}

	struct float_parts x = float_unpack(unit, format, a);
	__s64 exponent = x.exponent + fraction_bits;

	if (exponent > 0) {
		unit->events |= FLOAT_INVALID;
		return ALL_BITS;
	}
	return arm_round_off(unit, a & format.sign_bit, x.significand, -exponent, rounding);
}

/* The 8 bits of an `fmov` of a constant are a sign, 3 bits of exponent and 4 of fraction. */
INLINE __u64 arm_float_constant(__u64 size, __u64 bits)
{
	struct float_format format = float_format(size);
	__u64 exponent = float_bias(format) - 3 + ((bits >> 4 & 7) ^ 4);

	return (format.sign_bit & -(bits >> 7 & 1)) | (exponent << 4 | (bits & 15))
							      << (format.fraction_bits - 4);
}
