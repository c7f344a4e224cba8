/* What the sampler needs to know about the arm64 code that a timer has interrupted. */
#pragma once

#include "../lookahead/lookahead.h"
#include "sampling.h"

/* These bits of the processor's state hold the exception level, which is 0 in user space. */
#define EXCEPTION_LEVEL_BITS 0xf

static __always_inline bool is_in_kernel(const struct pt_regs *regs)
{
	return regs->pstate & EXCEPTION_LEVEL_BITS;
}

static __always_inline void set_cpu_constants(struct lookahead *la, const struct cpu_constants *cpu)
{
	la->clock_frequency = known(cpu->clock_frequency);
	la->zero_block_id = known(cpu->zero_block_id);
}
