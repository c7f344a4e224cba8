/* What the kernel knows of the interrupted thread, beyond its registers. For BPF only. */
#pragma once

#include "bpf/lookahead/state.h"

#include <bpf/bpf_core_read.h>

/* The area that XSAVE writes, as far as it is used here. */
struct saved_modes {
	__u16 x87_control;
	__u8 unused[22];
	__u32 mxcsr;
};

#define XSAVE_HEADER_OFFSET 512
#define XSAVE_HAS_X87 1
#define XSAVE_HAS_SSE 2
#define X87_DEFAULT_CONTROL 0x37f

/* Linux puts the node above the CPU, in what rdpid and rdtscp read. */
#define PROCESSOR_NODE_SHIFT 12

INLINE __u64 thread_pointer(void)
{
	return bpf_get_current_task_btf()->thread.fsbase;
}

/* Since Linux 6.16, struct fpu lies after the task's structure and not inside it. */
INLINE struct fpu *current_fpu(void)
{
	__u64 task = bpf_get_current_task();

	if (!bpf_core_field_exists(struct thread_struct, fpu))
		return (void *)(task + bpf_core_type_size(struct task_struct));
	return (void *)(task + bpf_core_field_offset(struct task_struct, thread.fpu));
}

/* Sets la->processor, and the floating-point modes as the kernel last saved them. */
ROUTINE int lookahead_read_thread(struct lookahead *la)
{
	if (!la)
		return 0;
	struct fpu *fpu = current_fpu();
	const char *area =
		(char *)BPF_CORE_READ(fpu, fpstate) + bpf_core_field_offset(struct fpstate, regs);
	struct saved_modes modes;
	__u64 saved;

	la->processor =
		known(bpf_get_numa_node_id() << PROCESSOR_NODE_SHIFT | bpf_get_smp_processor_id());
	if (bpf_probe_read_kernel(&modes, sizeof(modes), area) ||
	    bpf_probe_read_kernel(&saved, sizeof(saved), area + XSAVE_HEADER_OFFSET) ||
	    !(saved & XSAVE_HAS_SSE))
		return 0;
	/* XSAVE does not write the registers of a unit that is in its initial state. */
	__u64 x87_control = saved & XSAVE_HAS_X87 ? modes.x87_control : X87_DEFAULT_CONTROL;

	la->float_control = known(modes.mxcsr | x87_control << X87_CONTROL_SHIFT);
	return 0;
}
