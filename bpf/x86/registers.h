/* Reading a probed instruction's operands from the registers. */
#pragma once

#include "../common.h"
#include "probe_site.h"

#define FLAG(flags, bit) ((flags) >> (bit)&1)

static __always_inline bool condition_holds(__u8 condition, __u64 flags)
{
	__u32 carry = FLAG(flags, 0), parity = FLAG(flags, 2), zero = FLAG(flags, 6);
	__u32 sign = FLAG(flags, 7), overflow = FLAG(flags, 11), less = sign ^ overflow;
	/* Bit N answers condition 2N; condition 2N + 1 is its opposite. */
	__u32 answers = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
			parity << 5 | less << 6 | (less | zero) << 7;

	return (answers >> (condition >> 1 & 7) ^ condition) & 1;
}

/* Not inlined, to keep its array off the stack of its caller's other calls. */
static __noinline __u64 operand_address(const struct pt_regs *regs,
					const struct probe_operand *operand)
{
	const __u64 values[] = {
		regs->ax,  regs->cx,  regs->dx,	 regs->bx,  regs->sp,  regs->bp,
		regs->si,  regs->di,  regs->r8,	 regs->r9,  regs->r10, regs->r11,
		regs->r12, regs->r13, regs->r14, regs->r15, 0,	       regs->ip,
	};
	__u64 base = operand->base, index = operand->index;

	barrier_var(base);
	barrier_var(index);
	if (base > OPERAND_SITE_ADDRESS || index > OPERAND_NO_REGISTER)
		return 0;
	return values[base] + values[index] * operand->scale + operand->displacement;
}
