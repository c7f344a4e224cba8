/* The arithmetic flags and the conditions made from them. */
#pragma once

#include "state.h"

/* Their positions in the CPU's own flags register. */
enum rflags_bit {
	RFLAGS_CARRY = 0,
	RFLAGS_PARITY = 2,
	RFLAGS_ZERO = 6,
	RFLAGS_SIGN = 7,
	RFLAGS_TRAP = 8,
	RFLAGS_DIRECTION = 10,
	RFLAGS_OVERFLOW = 11,
};

/* Bit N of a truth table is the outcome when the low four flags read N. */
enum truth_table {
	IF_CARRY = 0xaaaa,
	IF_ZERO = 0xcccc,
	IF_SIGN = 0xf0f0,
	IF_OVERFLOW = 0xff00,
	IF_LESS = IF_SIGN ^ IF_OVERFLOW,
};

/* By condition code over two: an odd code is the opposite of the one before it. */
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

/* 1 or 0. */
INLINE struct value test_condition(const struct lookahead *la, __u64 code)
{
	const struct condition *condition = &AT(conditions, code / 2);
	__u64 holds = condition->truth >> la->flags % 16;

	if (rarely(condition->needs == FLAG_PARITY))
		holds = parity_flag(la);
	return (struct value){(holds ^ code) & 1, is_nonzero(condition->needs & la->unknown_flags)};
}

/* One flag other than parity, as 1 or 0. */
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

/* Also for the flags that the manuals call undefined, since CPUs differ in them. */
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

/* 1 or 0. One bit known to be set settles it. */
INLINE struct value is_zero(struct value value)
{
	__u64 zero = 1 - is_nonzero(value.bits & ~value.unknown);

	return (struct value){zero, zero & is_nonzero(value.unknown)};
}

/* ZF, SF and PF as a result sets them, with CF and OF clear. */
ROUTINE int set_result_flags(struct lookahead *la, __u64 bits, __u64 unknown, __u64 size)
{
	if (!la)
		return 0;
	struct value zero =
		is_zero((struct value){bits & size_mask(size), unknown & size_mask(size)});

	la->flags = zero.bits * FLAG_ZERO | sign_of(bits, size) * FLAG_SIGN;
	la->parity_byte = bits;
	la->unknown_flags = zero.unknown * FLAG_ZERO | sign_of(unknown, size) * FLAG_SIGN |
			    is_nonzero(unknown & 0xff) * FLAG_PARITY;
	return 0;
}

/* CF and OF, from the carries out of the top two bits of a sum that is aligned to the left. */
INLINE __u64 carry_flags(__u64 carries)
{
	return (carries >> 63) * FLAG_CARRY | ((carries ^ carries << 1) >> 63) * FLAG_OVERFLOW;
}

/* The carry out of each bit of a + b. */
INLINE __u64 sum_carries(__u64 a, __u64 b, __u64 sum)
{
	return (a & b) | ((a | b) & ~sum);
}

INLINE struct value bit_of(struct value value, __u64 position)
{
	return (struct value){value.bits >> position % 64 & 1, value.unknown >> position % 64 & 1};
}

/* The flags that lie in the low byte of the CPU's register. */
INLINE void set_low_rflags(struct lookahead *la, struct value rflags)
{
	set_flag(la, FLAG_CARRY, bit_of(rflags, RFLAGS_CARRY));
	set_flag(la, FLAG_PARITY, bit_of(rflags, RFLAGS_PARITY));
	set_flag(la, FLAG_ZERO, bit_of(rflags, RFLAGS_ZERO));
	set_flag(la, FLAG_SIGN, bit_of(rflags, RFLAGS_SIGN));
}

INLINE __u64 rflags_layout(__u64 flags)
{
	return (flags & 1) << RFLAGS_CARRY | (flags / FLAG_PARITY & 1) << RFLAGS_PARITY |
	       (flags / FLAG_ZERO & 1) << RFLAGS_ZERO | (flags / FLAG_SIGN & 1) << RFLAGS_SIGN |
	       (flags / FLAG_OVERFLOW & 1) << RFLAGS_OVERFLOW;
}

/* The CPU's flags register, as far as it is known. */
INLINE struct value read_rflags(const struct lookahead *la)
{
	__u64 direction = 1 << RFLAGS_DIRECTION;

	return (struct value){
		rflags_layout(la->flags | parity_flag(la) * FLAG_PARITY) | la->backward * direction,
		~(rflags_layout(~la->unknown_flags) | direction),
	};
}
