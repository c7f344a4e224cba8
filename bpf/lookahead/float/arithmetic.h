/* IEEE 754 arithmetic and comparison, rounding to nearest even. It is the same on every machine. */
#pragma once

#include "format.h"

INLINE struct float_wide float_wide_product(__u64 a, __u64 b)
{
	__u64 middle = (a >> 32) * (__u32)b + ((__u64)(__u32)a * (__u32)b >> 32);
	__u64 other = (b >> 32) * (__u32)a + (__u32)middle;

	return (struct float_wide){(a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32), a * b};
}

INLINE struct float_wide float_wide_sum(struct float_wide a, struct float_wide b)
{
	__u64 low = a.low + b.low, carry = ((a.low & b.low) | ((a.low | b.low) & ~low)) >> 63;

	return (struct float_wide){a.high + b.high + carry, low};
}

/* `mask` is all bits, to negate, or none. */
INLINE struct float_wide float_negate_if(struct float_wide wide, __u64 mask)
{
	return (struct float_wide){(wide.high ^ mask) + (mask & (is_nonzero(wide.low) ^ 1)),
				   (wide.low ^ mask) - mask};
}

/* a * b + c, where one of them is infinite or a NaN. */
INLINE __u64 float_fused_beyond_finite(struct float_unit *unit, __u64 a, __u64 b, __u64 c)
{
	struct float_format format = float_format(unit->size);
	__u64 sign = (a ^ b) & format.sign_bit, addend_sign = c & format.sign_bit;

	if (float_screen(unit, format, a) | float_screen(unit, format, b) |
	    float_screen(unit, format, c))
		return float_nan(format);
	a = float_magnitude(format, a);
	b = float_magnitude(format, b);
	if (a != format.infinity && b != format.infinity)
		return addend_sign | format.infinity;
	if (!a || !b || (float_magnitude(format, c) == format.infinity && sign != addend_sign))
		return float_invalid(unit, format);
	return sign | format.infinity;
}

/* a * b + c, rounded once. */
ROUTINE __u64 float_fused(struct float_unit *unit, __u64 a, __u64 b, __u64 c)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);

	if (rarely(!(~a & format.infinity) || !(~b & format.infinity) || !(~c & format.infinity)))
		return float_fused_beyond_finite(unit, a, b, c);

	__u64 negative = smear((a ^ b) & format.sign_bit);
	__u64 opposed = negative ^ smear(c & format.sign_bit);
	struct float_parts x = float_unpack(unit, format, a), y = float_unpack(unit, format, b);
	/* Both terms leave two bits free, for the sum's carry and its sign. */
	struct float_wide product = float_wide_product(x.significand, y.significand >> 2);
	__s64 exponent = x.exponent + y.exponent + 64;
	struct float_parts z = float_unpack(unit, format, c);
	struct float_wide addend = {z.significand >> 2, 0};

	if (exponent < z.exponent) {
		product = float_shift_right(product, z.exponent - exponent);
		exponent = z.exponent;
	} else {
		addend = float_shift_right(addend, exponent - z.exponent);
	}
	struct float_wide sum = float_wide_sum(product, float_negate_if(addend, opposed));
	__u64 addend_wins = (__s64)sum.high >> 63;

	if (opposed && !(sum.high | sum.low)) {
		unit->events |= FLOAT_CANCELLED;
		return 0;
	}
	sum = float_negate_if(sum, addend_wins);
	return float_pack(unit, negative ^ addend_wins, sum.high, sum.low, exponent + 2);
}

INLINE __u64 float_add(struct float_unit *unit, __u64 a, __u64 b)
{
	struct float_format format = float_format(unit->size);
	__u64 one = float_bias(format) << format.fraction_bits;

	return float_fused(unit, a, one, b);
}

INLINE __u64 float_subtract(struct float_unit *unit, __u64 a, __u64 b)
{
	return float_add(unit, a, b ^ float_format(unit->size).sign_bit);
}

/* Adding a zero of the product's own sign changes no product. */
INLINE __u64 float_multiply(struct float_unit *unit, __u64 a, __u64 b)
{
	return float_fused(unit, a, b, (a ^ b) & float_format(unit->size).sign_bit);
}

ROUTINE __u64 float_divide(struct float_unit *unit, __u64 a, __u64 b)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);
	__u64 sign = (a ^ b) & format.sign_bit;

	if (float_screen(unit, format, a) | float_screen(unit, format, b))
		return float_nan(format);
	a = float_magnitude(format, a);
	b = float_magnitude(format, b);
	if (a == format.infinity)
		return b == a ? float_invalid(unit, format) : sign | format.infinity;
	if (b == format.infinity)
		return sign;

	struct float_parts x = float_unpack(unit, format, a), y = float_unpack(unit, format, b);
	__u64 remainder = x.significand >> 11, divisor = y.significand >> 11, quotient = 0;

	if (!divisor) {
		if (!remainder)
			return float_invalid(unit, format);
		unit->events |= FLOAT_DIVIDED_BY_ZERO;
		return sign | format.infinity;
	}
	/* Long division, by the 11 bits that a double's 53 leave free in a word. */
	for (int i = 0; i < 5; i++) {
		remainder <<= 11;
		quotient = (quotient << 11) + remainder / divisor;
		remainder %= divisor;
	}
	return float_pack(unit, sign, quotient, is_nonzero(remainder),
			  x.exponent - y.exponent - 5 * 11);
}

ROUTINE __u64 float_square_root(struct float_unit *unit, __u64 a)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);
	__u64 sign = a & format.sign_bit, magnitude = float_magnitude(format, a);

	if (float_screen(unit, format, a))
		return float_nan(format);
	if (sign && magnitude)
		return float_invalid(unit, format);
	if (!magnitude || magnitude == format.infinity)
		return sign | magnitude;

	struct float_parts x = float_unpack(unit, format, a);
	__u64 odd = x.exponent & 1, radicand = x.significand >> odd, root = 0, remainder = 0;
	/* Each two bits of the radicand give one of the root: a double's 53, and one to round by.
	 */
	const int root_bits = 54;

	NO_UNROLL
	for (int i = 0; i < root_bits; i++) {
		remainder = remainder << 2 | radicand >> 62;
		radicand <<= 2;

		__u64 step = root << 2 | 1, fits = float_is_below(remainder, step) ^ 1;
		remainder -= step & -fits;
		root = root << 1 | fits;
	}
	return float_pack(unit, 0, root, is_nonzero(remainder),
			  ((x.exponent + 1) >> 1) + 32 - root_bits);
}

enum float_order {
	FLOAT_LESS = 1,
	FLOAT_EQUAL = 2,
	FLOAT_GREATER = 4,
	FLOAT_UNORDERED = 8,
};

/* A number that orders as the float does, with both zeros equal. */
INLINE __s64 float_rank(struct float_format format, __u64 bits)
{
	__u64 negative = smear(bits & format.sign_bit);

	return (float_magnitude(format, bits) ^ negative) - negative;
}

/* An enum float_order. A signalling comparison finds even a quiet NaN invalid. */
ROUTINE __u64 float_compare(struct float_unit *unit, __u64 a, __u64 b, __u64 is_signalling)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);
	__s64 left = float_rank(format, a), right = float_rank(format, b);

	if (float_screen(unit, format, a) | float_screen(unit, format, b)) {
		unit->events |= smear(is_signalling) & FLOAT_INVALID;
		return FLOAT_UNORDERED;
	}
	return left < right ? FLOAT_LESS : left == right ? FLOAT_EQUAL : FLOAT_GREATER;
}
