/* What the sampler needs to know about the x86-64 code that a timer has interrupted. */
#pragma once

#include "../lookahead/lookahead.h"
#include "sampling.h"

#define USER_PRIVILEGE 3

static __always_inline bool is_in_kernel(const struct pt_regs *regs)
{
	return (regs->cs & USER_PRIVILEGE) != USER_PRIVILEGE;
}

static __always_inline void set_cpu_constants(struct lookahead *la __attribute__((unused)),
					      const struct cpu_constants *cpu
					      __attribute__((unused)))
{
}
