/*
 * IEEE 754 singles and doubles: taking them apart, and rounding a result back into one. BPF has no
 * floating point, so a number travels as its bits in a word. A single's upper half is ignored.
 */
#pragma once

#include "../words.h"

/*
 * What happened during an operation. If none of these did, it gives the same result and never
 * traps, however the CPU's control register is set.
 */
enum float_event {
	FLOAT_INEXACT = 1,   /* The result was rounded. */
	FLOAT_CANCELLED = 2, /* Opposites gave +0, which is -0 when rounding down. */
	FLOAT_SUBNORMAL =
		4, /* An operand or the unrounded result is subnormal, so it may be flushed to 0. */
	FLOAT_INVALID = 8,
	FLOAT_DIVIDED_BY_ZERO = 16,
	FLOAT_OVERFLOW = 32,
};

/* These are in the order of x86's encoding. */
enum float_rounding {
	FLOAT_TO_NEAREST_EVEN,
	FLOAT_DOWN,
	FLOAT_UP,
	FLOAT_TOWARD_ZERO,
};

struct float_unit {
	__u32 size;   /* The operands' size in bytes: 4 or 8. */
	__u32 events; /* Operations add to these, and never clear them. */
};

struct float_format {
	__u64 fraction_bits;
	__u64 sign_bit;
	__u64 infinity;
};

INLINE struct float_format float_format(__u64 size)
{
	__u64 is_double = opaque(size >> 3 & 1), fraction_bits = 23 + is_double * (52 - 23);
	__u64 sign_bit = 1ULL << (31 + is_double * 32);

	return (struct float_format){fraction_bits, sign_bit, sign_bit - (1ULL << fraction_bits)};
}

INLINE __u64 float_bias(struct float_format format)
{
	return format.infinity >> format.fraction_bits >> 1;
}

INLINE __u64 float_quiet_bit(struct float_format format)
{
	return 1ULL << (format.fraction_bits - 1);
}

INLINE __u64 float_magnitude(struct float_format format, __u64 bits)
{
	return bits & (format.sign_bit - 1);
}

/* 1 or 0, without a branch. Both words are below 2^63. */
INLINE __u64 float_is_below(__u64 a, __u64 b)
{
	return opaque(a - b) >> 63;
}

INLINE __u64 float_is_nan(struct float_format format, __u64 bits)
{
	return float_is_below(format.infinity, float_magnitude(format, bits));
}

/*
 * The operations here give only this NaN. Each machine then applies its own rules for the sign and
 * payload.
 */
INLINE __u64 float_nan(struct float_format format)
{
	return format.infinity | float_quiet_bit(format);
}

INLINE __u64 float_invalid(struct float_unit *unit, struct float_format format)
{
	unit->events |= FLOAT_INVALID;
	return float_nan(format);
}

/* Notes an operand that is subnormal or a signalling NaN, and says whether it is any NaN. */
INLINE __u64 float_screen(struct float_unit *unit, struct float_format format, __u64 bits)
{
	__u64 magnitude = float_magnitude(format, bits), is_nan = float_is_nan(format, bits);
	__u64 is_small = float_is_below(magnitude, 1ULL << format.fraction_bits);

	unit->events |= (is_small & is_nonzero(magnitude)) * FLOAT_SUBNORMAL |
			(is_nan & float_is_below(magnitude, float_nan(format))) * FLOAT_INVALID;
	return is_nan;
}

INLINE __u64 float_leading_zeros(__u64 word)
{
	return count_ones(~up_to_highest(word));
}

/* significand * 2^exponent. The significand's top bit is set, unless it is 0. */
struct float_parts {
	__u64 significand;
	__s64 exponent;
};

/* This is so low that a zero, or its product with anything, is the smaller term of every sum. */
#define FLOAT_EXPONENT_OF_ZERO (-8192)

/* Notes an operand that is subnormal. An infinity comes out as the next power of two. */
INLINE struct float_parts float_unpack(struct float_unit *unit, struct float_format format,
				       __u64 bits)
{
	__u64 magnitude = float_magnitude(format, bits), biased = magnitude >> format.fraction_bits;
	__u64 significand = magnitude << (63 - format.fraction_bits);
	__s64 exponent = biased - float_bias(format) - 63;

	if (biased)
		return (struct float_parts){significand | 1ULL << 63, exponent};
	if (!magnitude)
		return (struct float_parts){0, FLOAT_EXPONENT_OF_ZERO};

	__u64 zeros = float_leading_zeros(significand);
	unit->events |= FLOAT_SUBNORMAL;
	return (struct float_parts){significand << zeros, exponent + 1 - zeros};
}

/* high + low / 2^64. */
struct float_wide {
	__u64 high, low;
};

/* Bits that fall off the end set the lowest one, which is all that rounding needs of them. */
INLINE struct float_wide float_shift_right(struct float_wide wide, __u64 count)
{
	if (count >= 128)
		return (struct float_wide){0, is_nonzero(wide.high | wide.low)};
	if (count >= 64)
		wide = (struct float_wide){0, wide.high | is_nonzero(wide.low)};
	count &= 63;

	__u64 lost = is_nonzero(wide.low << 1 << (63 - count));
	return (struct float_wide){wide.high >> count,
				   wide.high << 1 << (63 - count) | wide.low >> count | lost};
}

/* significand / 2^count, as a whole number. `sign` is 0 for a positive one. */
INLINE __u64 float_round_off(struct float_unit *unit, __u64 sign, __u64 significand, __u64 count,
			     enum float_rounding rounding)
{
	struct float_wide split = float_shift_right((struct float_wide){significand, 0}, count);
	__u64 inexact = is_nonzero(split.low);

	unit->events |= inexact * FLOAT_INEXACT;
	if (rounding == FLOAT_TO_NEAREST_EVEN)
		return split.high + (split.low >> 63 & (split.high | is_nonzero(split.low << 1)));
	return split.high + (rounding == (sign ? FLOAT_DOWN : FLOAT_UP) ? inexact : 0);
}

/* The number nearest to (high + low / 2^64) * 2^exponent. `sign` is 0 for a positive one. */
ROUTINE __u64 float_pack(struct float_unit *unit, __u64 sign, __u64 high, __u64 low, __s64 exponent)
{
	if (!unit)
		return 0;
	struct float_format format = float_format(unit->size);

	sign = smear(sign) & format.sign_bit;
	if (!high) {
		if (!low)
			return sign;
		high = low;
		low = 0;
		exponent -= 64;
	}
	__u64 zeros = float_leading_zeros(high), excess = 63 - format.fraction_bits;
	__u64 significand = high << zeros | low >> 1 >> (63 - zeros) | is_nonzero(low << zeros);
	__s64 biased = exponent + (__s64)(63 - zeros + float_bias(format));

	if (rarely(biased < 1)) {
		unit->events |= FLOAT_SUBNORMAL;
		excess += 1 - biased;
		biased = 1;
	}
	/* The significand's leading bit, and any carry from rounding, add to the exponent. */
	__u64 magnitude = ((__u64)(biased - 1) << format.fraction_bits) +
			  float_round_off(unit, sign, significand, excess, FLOAT_TO_NEAREST_EVEN);
	if (rarely(magnitude >= format.infinity)) {
		unit->events |= FLOAT_OVERFLOW | FLOAT_INEXACT;
		return sign | format.infinity;
	}
	return sign | magnitude;
}
