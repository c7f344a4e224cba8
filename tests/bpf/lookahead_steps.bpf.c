/* Runs the interpreter in the kernel, a step at a time, on a process that a tool has stopped. */
#include "bpf/common.h"

static long read_tracee(void *buffer, __u32 size, const void *address);
#define bpf_probe_read_user read_tracee
#include "lookahead_steps.h"
#undef bpf_probe_read_user

struct request request;

extern struct task_struct *bpf_task_from_vpid(int pid) __ksym;
extern void bpf_task_release(struct task_struct *task) __ksym;

static __always_inline long read_tracee(void *buffer, __u32 size, const void *address)
{
	__u64 offset = (__u64)address - request.copied_start;

	if (offset < request.copied_end - request.copied_start)
		return bpf_probe_read_user(buffer, size, (void *)(request.copy + offset));

	struct task_struct *task = bpf_task_from_vpid(request.tracee);
	if (!task)
		return -1;

	long status = bpf_copy_from_user_task(buffer, size, address, task, 0);
	bpf_task_release(task);
	return status;
}

SEC("syscall")
int step(void *context __attribute__((unused)))
{
	struct lookahead *la = bpf_map_lookup_elem(&lookahead_states, &(__u32){request.state});

	if (!la)
		return 1;
	take_step(la, &request);
	return 0;
}
