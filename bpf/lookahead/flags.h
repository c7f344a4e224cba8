/* The arithmetic flags and the conditions made from them. */
#pragma once

#include "state.h"

/* Bit N of a truth table is the outcome when the low four flags read N. */
enum truth_table {
	IF_CARRY = 0xaaaa,
	IF_ZERO = 0xcccc,
	IF_SIGN = 0xf0f0,
	IF_OVERFLOW = 0xff00,
	IF_LESS = IF_SIGN ^ IF_OVERFLOW,
};

/*
 * A condition's code is twice its index here, plus 1 for its opposite. `needs` has the flags that
 * it reads.
 */
TABLE struct condition {
	__u16 truth;
	__u16 needs;
} conditions[8] = {
	{IF_OVERFLOW, FLAG_OVERFLOW},
	{IF_CARRY, FLAG_CARRY},
	{IF_ZERO, FLAG_ZERO},
	{IF_CARRY | IF_ZERO, FLAG_CARRY | FLAG_ZERO},
	{IF_SIGN, FLAG_SIGN},
	{0, FLAG_PARITY},
	{IF_LESS, FLAG_SIGN | FLAG_OVERFLOW},
	{IF_LESS | IF_ZERO, FLAG_SIGN | FLAG_OVERFLOW | FLAG_ZERO},
};

INLINE __u64 parity_flag(const struct lookahead *la)
{
	return ~count_ones(la->parity_byte) & 1;
}

INLINE const struct condition *condition_of(__u64 code)
{
	return &conditions[code / 2 % 8];
}

/* Returns 1 if a condition holds, and otherwise 0. It ignores unknown flags and parity. */
INLINE __u64 look_up_condition(const struct lookahead *la, __u64 code)
{
	return (condition_of(code)->truth >> la->flags % 16 ^ code) & 1;
}

/* The same for any condition, with a result that may be unknown. */
INLINE struct value test_condition(const struct lookahead *la, __u64 code)
{
	__u64 needs = condition_of(code)->needs, holds = look_up_condition(la, code);

	if (rarely(needs == FLAG_PARITY))
		holds ^= parity_flag(la);
	return (struct value){holds, is_nonzero(needs & la->unknown_flags)};
}

/* Reads one flag other than parity, as 1 or 0. */
INLINE struct value read_flag(const struct lookahead *la, enum flag flag)
{
	return (struct value){is_nonzero(la->flags & flag), is_nonzero(la->unknown_flags & flag)};
}

/* Sets one flag to the low bit of a value. */
INLINE void set_flag(struct lookahead *la, enum flag flag, struct value value)
{
	if (flag == FLAG_PARITY)
		la->parity_byte = ~value.bits & 1;
	else
		la->flags = blend(flag, -(value.bits & 1), la->flags);
	la->unknown_flags = blend(flag, -(value.unknown & 1), la->unknown_flags);
}

/*
 * Makes flags unknown. Those that a manual calls undefined need this too, as CPUs differ in them.
 */
INLINE void forget_flags(struct lookahead *la, __u64 flags)
{
	la->unknown_flags |= flags;
}

INLINE void clear_flags(struct lookahead *la)
{
	la->flags = 0;
	la->parity_byte = 1;
	la->unknown_flags = 0;
}

/*
 * Makes those flags unknown that depend on a result's unknown bits. If its sign is unknown, so are
 * the flags in `others`.
 */
ROUTINE int mark_unknown_flags(struct lookahead *la, __u64 bits, __u64 unknown, __u64 size,
			       __u64 others)
{
	if (!la)
		return 0;
	la->unknown_flags = is_zero((struct value){bits, unknown}).unknown * FLAG_ZERO |
			    sign_of(unknown, size) * (FLAG_SIGN | others) |
			    is_nonzero(unknown & 0xff) * FLAG_PARITY;
	return 0;
}

/*
 * Cuts the `excess` top bits off a result, sets zero, sign and parity from it, and clears the other
 * flags.
 */
INLINE struct value flag_result(struct lookahead *la, struct value result, __u64 excess,
				__u64 unknown_with_sign)
{
	result = masked(result, ALL_BITS >> excess);
	la->flags = (is_nonzero(result.bits) ^ 1) * FLAG_ZERO |
		    (result.bits << excess >> 63) * FLAG_SIGN;
	la->parity_byte = result.bits;
	la->unknown_flags = 0;
	if (rarely(result.unknown))
		mark_unknown_flags(la, result.bits, result.unknown, 8 - excess / 8,
				   unknown_with_sign);
	return result;
}
