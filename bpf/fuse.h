/* The BPF side of the circuit breaker, which user/collect/probes/breaker.h explains. */
#pragma once

#include "common.h"
#include "probing.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct fuse_state);
} fuse_state SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} fuse_alarms SEC(".maps");

static __always_inline bool completes_step(__u64 cost_before_ns, __u64 cost_ns)
{
	return cost_before_ns % COST_STEP_NS + cost_ns >= COST_STEP_NS;
}

/*
 * Adds COST_STEP_NS to the cost, and returns what is left before the limit. Each call beyond the
 * limit wakes user space again, since more probes may have been planted meanwhile.
 */
static __always_inline __u64 load_fuse(void)
{
	struct fuse_state *fuse = bpf_map_lookup_elem(&fuse_state, &(__u32){0});

	if (!fuse)
		return 0;

	__u64 spent_ns = atomic_add(fuse->spent_ns, COST_STEP_NS) + COST_STEP_NS;
	__u64 limit_ns = READ_ONCE(fuse->limit_ns);
	if (spent_ns < limit_ns && !fuse->blown_at_ns)
		return limit_ns - spent_ns;
	if (!fuse->blown_at_ns)
		fuse->blown_at_ns = bpf_ktime_get_ns();
	bpf_ringbuf_output(&fuse_alarms, &spent_ns, sizeof(spent_ns), BPF_RB_FORCE_WAKEUP);
	return 0;
}
