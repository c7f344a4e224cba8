/* What an arm64 instruction that has hit a probe is about to do. */
#pragma once

#include "probe_site.h"
#include "registers.h"

#define STACK_POINTER_OR_ZERO 31

/* At a site with SITE_RETURN_ADDRESS, which is always one where the link register is intact. */
static __always_inline bool read_return_address(const struct pt_regs *regs,
						const struct probe_site *site
						__attribute__((unused)),
						__u64 *address)
{
	*address = plain_address(regs->regs[LINK_NUMBER]);
	return true;
}

/*
 * The verifier allows only constant offsets into a program's context, and a copy of all registers
 * would take half of the stack. So a helper reads it. The stack pointer follows x30 in memory.
 */
static __always_inline __u64 register_value(const struct pt_regs *regs, __u64 number)
{
	__u64 value = 0;

	if (number <= STACK_POINTER_OR_ZERO)
		bpf_probe_read_kernel(&value, sizeof(value), (const __u64 *)regs + number);
	return value;
}

static __always_inline bool flags_satisfy(__u64 state, __u32 condition)
{
	__u32 negative = state >> 31 & 1, zero = state >> 30 & 1, carry = state >> 29 & 1;
	__u32 overflow = state >> 28 & 1, at_least = negative ^ overflow ^ 1;
	/* Bit N answers condition 2N; condition 2N + 1 is its opposite. */
	__u32 answers = zero | carry << 1 | negative << 2 | overflow << 3 | (carry & ~zero) << 4 |
			at_least << 5 | (at_least & ~zero) << 6;

	/* The last two conditions both mean "always". */
	return condition >= 14 || (answers >> (condition >> 1) ^ condition) & 1;
}

/* `condition` is the whole instruction: b.cond, cbz, cbnz, tbz or tbnz. */
static __noinline bool condition_holds(const struct pt_regs *regs, __u32 condition)
{
	bool tests_flags = condition >> 30 & 1, tests_bit = condition >> 25 & 1;
	__u32 is_wide = condition >> 31, wants_nonzero = condition >> 24 & 1;
	__u32 number = condition & 31;

	if (tests_flags)
		return flags_satisfy(regs->pstate, condition & 15);

	__u64 value = number == STACK_POINTER_OR_ZERO ? 0 : register_value(regs, number);
	if (tests_bit)
		value &= 1ULL << (is_wide << 5 | (condition >> 19 & 31));
	else if (!is_wide)
		value = (__u32)value;
	return (value != 0) == wants_nonzero;
}

/* No operand on this machine needs an index, or the address of its site. */
static __noinline __u64 operand_address(const struct pt_regs *regs,
					const struct probe_operand *operand)
{
	return register_value(regs, operand->base) + operand->displacement;
}
