/* What probes and the unwinder read from the registers of an x86-64 thread. */
#pragma once

#include "../common.h"

#define BREAKPOINT_SIZE 1
#define RULE_OF_GENERATED_CODE X86_FRAME_POINTER_RULE

/* What unwinding needs to know of a frame, apart from the instruction pointer. */
struct frame_registers {
	__u64 sp, bp;
};

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return regs->ip;
}

static __always_inline __u64 stack_pointer(const struct pt_regs *regs)
{
	return regs->sp;
}

static __always_inline struct frame_registers frame_registers(const struct pt_regs *regs)
{
	return (struct frame_registers){regs->sp, regs->bp};
}

/* For the registers that the kernel saved when it was entered. */
static __always_inline bool is_in_system_call(const struct pt_regs *regs)
{
	return (long)regs->orig_ax >= 0;
}

/* Pointers carry no tags or signatures on this machine. */
static __always_inline __u64 plain_address(__u64 pointer)
{
	return pointer;
}
