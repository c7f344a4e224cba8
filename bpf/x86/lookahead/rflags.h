/* The flags as the CPU's own register holds them. AF is never known. */
#pragma once

#include "bpf/lookahead/flags.h"

enum rflags_bit {
	RFLAGS_CARRY = 0,
	RFLAGS_PARITY = 2,
	RFLAGS_ZERO = 6,
	RFLAGS_SIGN = 7,
	RFLAGS_TRAP = 8,
	RFLAGS_DIRECTION = 10,
	RFLAGS_OVERFLOW = 11,
};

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
