/* Times another bpfprof's sampler from outside, so that any two builds are measured alike. */
#include "bpf/common.h"

#define MOST_TIMES (1 << 16)
#define USER_PRIVILEGE 3

const volatile __u32 target_pid;

__u32 times[MOST_TIMES];
__u32 time_count;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} starts SEC(".maps");

/* NULL for the ticks of other processes. */
static __always_inline __u64 *start_of_trace(void)
{
	return bpf_get_current_pid_tgid() >> 32 == target_pid ? bpf_map_lookup_elem(&starts, &(__u32){0}) : NULL;
}

static __always_inline __u64 code_segment(const struct pt_regs *regs)
{
	__u64 segment;

	bpf_probe_read_kernel(&segment, sizeof(segment), &regs->cs);
	return segment;
}

SEC("fentry")
int enter(struct bpf_perf_event_data_kern **arguments)
{
	__u64 *start = start_of_trace();
	const struct bpf_perf_event_data_kern *tick = arguments[0];

	/* A tick in the kernel runs no trace. */
	if (start)
		*start = code_segment(BPF_CORE_READ(tick, regs)) & USER_PRIVILEGE ? bpf_ktime_get_ns() : 0;
	return 0;
}

SEC("fexit")
int leave(void *context __attribute__((unused)))
{
	__u64 *start = start_of_trace();

	if (start && *start)
		times[atomic_add(time_count, 1) % MOST_TIMES] = bpf_ktime_get_ns() - *start;
	return 0;
}
