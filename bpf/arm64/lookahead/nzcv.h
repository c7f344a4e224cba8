/*
 * Arm's flags and conditions in the core's terms. After a subtraction the core's carry is the
 * borrow and Arm's is its opposite, so FLAG_CARRY always holds the opposite of C.
 */
#pragma once

#include "fields.h"

#define NZCV_SHIFT 28
#define NZCV_C 2

/* The conditions from this one on always hold, and no compiler emits them. */
#define CONDITION_ALWAYS 14

INLINE __u64 core_condition(__u64 condition)
{
	/* A hexadecimal digit for each, from eq on the right to le on the left. */
	return 0xefcd6710982354ULL >> condition % 16 * 4 & 15;
}

INLINE __u64 flags_in_core_order(__u64 nzcv)
{
	return bit(nzcv, 3) * FLAG_SIGN | bit(nzcv, 2) * FLAG_ZERO | bit(nzcv, 1) * FLAG_CARRY |
	       bit(nzcv, 0) * FLAG_OVERFLOW;
}

INLINE __u64 flags_in_arm_order(__u64 flags)
{
	return is_nonzero(flags & FLAG_SIGN) << 3 | is_nonzero(flags & FLAG_ZERO) << 2 |
	       is_nonzero(flags & FLAG_CARRY) << 1 | is_nonzero(flags & FLAG_OVERFLOW);
}

INLINE int write_nzcv(struct lookahead *la, struct value nzcv)
{
	la->flags = flags_in_core_order(nzcv.bits ^ NZCV_C);
	la->unknown_flags = flags_in_core_order(nzcv.unknown);
	return 0;
}

INLINE struct value read_nzcv(const struct lookahead *la)
{
	return (struct value){flags_in_arm_order(la->flags) ^ NZCV_C,
			      flags_in_arm_order(la->unknown_flags)};
}
