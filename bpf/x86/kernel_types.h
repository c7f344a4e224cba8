/* The kernel types that differ on x86-64. Plain C includes this too, for struct pt_regs. */
#pragma once

/* Part of the user-space ABI, so the layout is fixed. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

#ifdef __bpf__
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

union fpregs_state {
	__u8 __padding[4096];
};

struct fpstate {
	union fpregs_state regs;
};

struct fpu {
	struct fpstate *fpstate;
};

struct thread_struct {
	unsigned long fsbase;
	struct fpu fpu;
};

#pragma clang attribute pop
#endif
