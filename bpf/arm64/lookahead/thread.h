/* What the kernel knows of the interrupted thread, beyond its registers. For BPF only. */
#pragma once

#include "bpf/lookahead/state.h"

#include <bpf/bpf_core_read.h>

INLINE __u64 thread_pointer(void)
{
	return bpf_get_current_task_btf()->thread.uw.tp_value;
}

/* Such a thread may be in streaming mode, where its vectors have another length. */
INLINE bool has_used_sme(const struct task_struct *task)
{
	const struct thread_struct___with_sme *newer = (const void *)&task->thread;
	const struct thread_struct___with_za *older = (const void *)&task->thread;

	if (bpf_core_field_exists(newer->sme_state))
		return newer->sme_state;
	return bpf_core_field_exists(older->za_state) && older->za_state;
}

/* The floating-point modes are as the kernel last saved them. */
ROUTINE int lookahead_read_thread(struct lookahead *la)
{
	if (!la)
		return 0;
	const struct task_struct *task = bpf_get_current_task_btf();

	la->float_control = known(task->thread.uw.fpsimd_state.fpcr);
	la->signature_mask = signature_mask_above(task->mm->task_size - 1);
	if (!has_used_sme(task))
		la->vector_length = task->thread.vl[0];
	return 0;
}
