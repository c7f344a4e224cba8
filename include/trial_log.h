/* What the programs behind a trial of hardware breakpoints count, on its one CPU. */
#pragma once

#include "fixed_types.h"

/* x86 has four. One is left for a debugger that attaches meanwhile. */
#define MAX_BREAKPOINTS 3
#define MAX_TRIAL_HITS 128

struct trial_hit {
	__u32 exposure_ns;
	__u32 breakpoint;
};

struct trial_log {
	__u64 layout; /* Of the processes that count; see struct tracked_process. */
	__u32 most_entries;
	/* Breakpoint 1 is on the instruction after breakpoint 0, which shows what a hit costs. */
	bool has_twin;

	__u32 entries[MAX_BREAKPOINTS]; /* By any process. */
	__u32 hit_count, switches;
	/* The time for which the processes that count have run since it began, less samples. */
	__u64 exposure_ns;
	__u64 last_event_ns, sampling_cost_ns; /* As of the last event. */
	bool is_over;
	struct trial_hit hits[MAX_TRIAL_HITS];
};
