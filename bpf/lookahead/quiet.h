/*
 * The micro-operations for machines whose arithmetic and branches mostly leave the flags alone.
 * Each is written once: where the operands are known, the compiler drops the work on unknown bits.
 */
#pragma once

#include "flags.h"

INLINE struct value shifted_left(struct value value, __u64 count)
{
	return (struct value){value.bits << count % 64, value.unknown << count % 64};
}

INLINE struct value shifted_right(struct value value, __u64 count)
{
	return (struct value){value.bits >> count % 64, value.unknown >> count % 64};
}

INLINE struct value shifted_right_with_sign(struct value value, __u64 count)
{
	return (struct value){(__s64)value.bits >> count % 64, (__s64)value.unknown >> count % 64};
}

INLINE struct value value_subtract(struct value a, struct value b)
{
	return value_add(a, (struct value){-b.bits, b.unknown});
}

/* Like a sum, a product is known below its lowest unknown input bit. */
INLINE struct value value_multiply(struct value a, struct value b)
{
	return (struct value){a.bits * b.bits, value_add(a, b).unknown};
}

/* `a` and `b` are the registers that the micro-operation names. The caller cuts the result. */
INLINE struct value quiet_result(const struct uop *uop, __u64 code, struct value a, struct value b)
{
	if (code >= UOP_FIELD) {
		a = shifted_left(a, uop->variant);
		return opaque(code) == UOP_FIELD ? shifted_right(a, uop->immediate)
						 : shifted_right_with_sign(a, uop->immediate);
	}
	b.bits += uop->immediate;
	b = shifted_left(b, uop->variant);
	if (opaque(code) == UOP_QUIET_AND)
		return value_and(a, b);
	if (opaque(code) == UOP_QUIET_SUBTRACT)
		return value_subtract(a, b);
	if (opaque(code) == UOP_QUIET_OR)
		return value_or(a, b);
	return opaque(code) == UOP_QUIET_XOR ? value_xor(a, b) : value_multiply(a, b);
}

INLINE bool is_branch_on_bits(__u64 code)
{
	return code == UOP_BRANCH_IF_ZERO || code == UOP_BRANCH_IF_NONZERO;
}

/* Returns 1 if a branch on the bits of `a` is taken, and otherwise 0. */
INLINE struct value test_bits(const struct uop *uop, struct value a)
{
	struct value zero = is_zero(shifted_left(shifted_right(a, uop->variant), uop->excess));

	return value_xor(zero, known(uop->code - UOP_BRANCH_IF_ZERO));
}

INLINE void change_flags(struct lookahead *la, const struct uop *uop, struct value a)
{
	struct value flags = {la->flags, la->unknown_flags};

	if (uop->code == UOP_INVERT_CARRY)
		flags.bits ^= FLAG_CARRY;
	else
		flags = choose(a, flags, known(uop->immediate));
	la->flags = flags.bits;
	la->unknown_flags = flags.unknown;
}
