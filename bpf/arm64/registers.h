/* What probes and the unwinder read from the registers of an arm64 thread. */
#pragma once

#include "../common.h"

#define BREAKPOINT_SIZE 4
#define RULE_OF_GENERATED_CODE ARM64_FRAME_POINTER_RULE

#define FRAME_POINTER_NUMBER 29
#define LINK_NUMBER 30

/* What unwinding needs to know of a frame, apart from the instruction pointer. */
struct frame_registers {
	__u64 sp; /* 0 after a frame whose size is not known. */
	__u64 fp;
	__u64 link; /* 0 once a call has overwritten it. */
};

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return regs->pc;
}

static __always_inline __u64 stack_pointer(const struct pt_regs *regs)
{
	return regs->sp;
}

static __always_inline struct frame_registers frame_registers(const struct pt_regs *regs)
{
	return (struct frame_registers){regs->sp, regs->regs[FRAME_POINTER_NUMBER],
					regs->regs[LINK_NUMBER]};
}

/* For the registers that the kernel saved when it was entered. */
static __always_inline bool is_in_system_call(const struct pt_regs *regs)
{
	return regs->syscallno >= 0;
}

/*
 * Removes a tag, and the signature of pointer authentication. They take all the bits above those of
 * the address space, whose size is a power of two that depends on the kernel and the CPU.
 */
static __always_inline __u64 plain_address(__u64 pointer)
{
	return pointer & (bpf_get_current_task_btf()->mm->task_size - 1);
}
