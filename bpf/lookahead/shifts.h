/* Shifts and rotations. */
#pragma once

#include "flags.h"

/* The odd values shift or rotate to the right. */
enum shift {
	SHIFT_ROL,
	SHIFT_ROR,
	SHIFT_SHL = 4,
	SHIFT_SHR,
	SHIFT_SAR = 7
};

/*
 * Shifts a zero-extended operand. Unknown bits move in the same way, so this shifts their mask too.
 */
INLINE __u64 shift_word(__u64 word, __u64 count, __u64 kind, __u64 size)
{
	__u64 last = (size * 8 - 1) & 63;

	count &= 63;
	if (kind == SHIFT_SHR)
		return word >> count;
	if (kind == SHIFT_SAR)
		return (__s64)sign_extend(word, size) >> count;
	if (kind >= SHIFT_SHL)
		return word << count;
	count = (kind == SHIFT_ROL ? count : -count) & last;
	return word << count | word >> (-count & last);
}

ROUTINE __u64 shift_unknown_bits(__u64 unknown, __u64 count, __u64 kind, __u64 size)
{
	return shift_word(unknown, count, kind, size);
}

INLINE struct value shifted(struct value value, __u64 count, __u64 kind, __u64 size)
{
	__u64 unknown = value.unknown ? shift_unknown_bits(value.unknown, count, kind, size) : 0;

	return (struct value){shift_word(value.bits, count, kind, size), unknown};
}

INLINE struct value masked_count(struct value count, __u64 size)
{
	return masked(count, 31 | (size & 8) << 2);
}

/* Sets the flags after la->left was shifted by a count other than 0, giving la->result. */
INLINE void set_shift_flags(struct lookahead *la, __u64 count, __u64 kind, __u64 size)
{
	__u64 top = size * 8 - 1;

	if (kind <= SHIFT_ROR) {
		set_flag(la, FLAG_CARRY, bit_of(la->result, kind == SHIFT_ROL ? 0 : top));
	} else {
		flag_result(la, la->result, excess_bits(size), 0);
		set_flag(la, FLAG_CARRY, bit_of(la->left, kind & 1 ? count - 1 : top + 1 - count));
		if (count > top)
			forget_flags(la, FLAG_CARRY);
	}
	set_flag(la, FLAG_OVERFLOW, bit_of(value_xor(la->left, la->result), top));
	if (count != 1)
		forget_flags(la, FLAG_OVERFLOW);
}
