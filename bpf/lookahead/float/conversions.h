/* IEEE 754 conversions between singles, doubles and signed integers, the same on every machine. */
#pragma once

#include "format.h"

/* A single as a double, or a double as the nearest single. */
ROUTINE __u64 float_to_other_size(struct float_unit *unit, __u64 a)
{
	if (!unit)
		return 0;
	struct float_unit other = {.size = unit->size ^ (4 ^ 8)};
	struct float_format from = float_format(unit->size), to = float_format(other.size);
	__u64 sign = smear(a & from.sign_bit) & to.sign_bit;

	if (float_screen(unit, from, a))
		return float_nan(to);
	if (float_magnitude(from, a) == from.infinity)
		return sign | to.infinity;

	struct float_parts x = float_unpack(unit, from, a);
	__u64 result = float_pack(&other, sign, x.significand, 0, x.exponent);

	unit->events |= other.events;
	return result;
}

/* The nearest number of the unit's size. A 32-bit integer comes sign-extended. */
INLINE __u64 float_from_integer(struct float_unit *unit, __s64 integer)
{
	__u64 negative = integer >> 63;

	return float_pack(unit, negative, (integer ^ negative) - negative, 0, 0);
}

/*
 * A signed integer of 4 or 8 bytes, zero-extended. What does not fit is invalid, and gives 0.
 * Unlike in IEEE 754 it may be inexact as well, since another rounding might have made it fit.
 */
ROUTINE __u64 float_to_integer(struct float_unit *unit, __u64 a, __u64 size, __u64 rounding)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);
	struct float_parts x = float_unpack(unit, format, a);
	__u64 negative = is_nonzero(a & format.sign_bit);

	if (x.exponent <= 0) {
		__u64 whole = float_round_off(unit, negative, x.significand, -x.exponent, rounding);

		if (whole <= (size_mask(size) >> 1) + negative)
			return ((whole ^ -negative) + negative) & size_mask(size);
	}
	unit->events |= FLOAT_INVALID;
	return 0;
}

/* Rounds to a whole number, which stays a float and keeps its sign. */
ROUTINE __u64 float_to_integral(struct float_unit *unit, __u64 a, __u64 rounding)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);
	__u64 sign = a & format.sign_bit;

	if (float_screen(unit, format, a))
		return float_nan(format);

	struct float_parts x = float_unpack(unit, format, a);
	if (x.exponent >= 0)
		return sign | float_magnitude(format, a);
	return float_pack(unit, sign,
			  float_round_off(unit, sign, x.significand, -x.exponent, rounding), 0, 0);
}
