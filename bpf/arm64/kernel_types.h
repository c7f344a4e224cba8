/* The kernel types that differ on arm64. Plain C includes this too, for struct pt_regs. */
#pragma once

/*
 * Up to pstate, this is part of the user-space ABI, and all that a program's context has. The rest
 * exists only in the registers that the kernel saves on entry, and has kept its place since 4.14.
 */
struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
	__u64 orig_x0;
	int syscallno; /* Negative outside a system call. */
};

#ifdef __bpf__
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct user_fpsimd_state {
	__u32 fpcr;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
		struct user_fpsimd_state fpsimd_state;
	} uw;
	unsigned int vl[2]; /* The lengths of SVE's vectors and SME's, in bytes. */
};

/* This is null until the thread uses SME. Before Linux 6.3 it had the second name. */
struct thread_struct___with_sme {
	void *sme_state;
};

struct thread_struct___with_za {
	void *za_state;
};

#pragma clang attribute pop
#endif
