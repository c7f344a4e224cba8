/* What an x86-64 instruction that has hit a probe is about to do. */
#pragma once

#include "probe_site.h"
#include "registers.h"

/* At a site with SITE_RETURN_ADDRESS. This may sleep, and fails if the stack cannot be read. */
static __always_inline bool read_return_address(const struct pt_regs *regs,
						const struct probe_site *site, __u64 *address)
{
	return bpf_copy_from_user(address, sizeof(*address),
				  (const void *)(regs->sp + site->stack_offset)) == 0;
}

#define FLAG(flags, bit) ((flags) >> (bit)&1)

/* `condition` is the low four bits of the jump's opcode. */
static __always_inline bool condition_holds(const struct pt_regs *regs, __u32 condition)
{
	__u64 flags = regs->flags;
	__u32 carry = FLAG(flags, 0), parity = FLAG(flags, 2), zero = FLAG(flags, 6);
	__u32 sign = FLAG(flags, 7), overflow = FLAG(flags, 11), less = sign ^ overflow;
	/* Bit N answers condition 2N; condition 2N + 1 is its opposite. */
	__u32 answers = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
			parity << 5 | less << 6 | (less | zero) << 7;

	return (answers >> (condition >> 1 & 7) ^ condition) & 1;
}

#define REAL_REGISTERS 16

/* In the array below, OPERAND_NO_REGISTER and OPERAND_SITE_ADDRESS follow the real registers. */
static __always_inline __u64 value_index(__u64 number)
{
	return number - number / OPERAND_NO_REGISTER * (OPERAND_NO_REGISTER - REAL_REGISTERS);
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
	__u64 base = value_index(operand->base), index = value_index(operand->index);

	barrier_var(base);
	barrier_var(index);
	if (base > REAL_REGISTERS + 1 || index > REAL_REGISTERS)
		return 0;
	return values[base] + values[index] * operand->scale + operand->displacement;
}
