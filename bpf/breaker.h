/* The BPF side of the circuit breaker, which user/collect/probes/breaker.h explains. */
#pragma once

#include "common.h"
#include "probing.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct breaker_state);
} breaker_state SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} breaker_alarms SEC(".maps");

static __always_inline bool completes_step(__u64 cost_before_ns, __u64 cost_ns)
{
	return cost_before_ns % COST_STEP_NS + cost_ns >= COST_STEP_NS;
}

/*
 * Adds COST_STEP_NS to the cost, and returns what is left before the limit. Each call beyond the
 * limit wakes user space again, since more probes may have been planted meanwhile.
 */
static __always_inline __u64 charge_breaker(void)
{
	struct breaker_state *breaker = bpf_map_lookup_elem(&breaker_state, &(__u32){0});

	if (!breaker)
		return 0;

	__u64 spent_ns = atomic_add(breaker->spent_ns, COST_STEP_NS) + COST_STEP_NS;
	__u64 limit_ns = READ_ONCE(breaker->limit_ns);
	if (spent_ns < limit_ns && !breaker->tripped_at_ns)
		return limit_ns - spent_ns;
	if (!breaker->tripped_at_ns)
		breaker->tripped_at_ns = bpf_ktime_get_ns();
	bpf_ringbuf_output(&breaker_alarms, &spent_ns, sizeof(spent_ns), BPF_RB_FORCE_WAKEUP);
	return 0;
}
