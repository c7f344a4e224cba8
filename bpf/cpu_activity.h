/* How the sampler tells breakpoints where a target runs, and how much time it took from it. */
#pragma once

#include "common.h"
#include "tracked.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	/* The tracker sizes the shared map, with one for each possible CPU. */
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_activity);
} cpu_activities SEC(".maps");

static __always_inline struct cpu_activity *own_cpu_activity(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpu_activities, &cpu);
}

static __always_inline void note_sample(const struct tracked_process *process, __u64 now_ns)
{
	struct cpu_activity *activity = own_cpu_activity();

	if (!activity)
		return;
	activity->sampled_at_ns = now_ns;
	activity->space = process->space;
	activity->layout = process->layout;
	activity->thread =
		pid_at_level((void *)bpf_get_current_task(), process->own_namespace_level);
}
