/* What the programs behind a trial of a hardware breakpoint count, on its one CPU. */
#pragma once

#include "fixed_types.h"

#define MAX_TRIAL_HITS 128

struct trial_hit {
	__u32 exposure_ns;
	__u32 is_twin; /* On the instruction after the entry, which shows what a hit costs. */
};

struct trial_log {
	__u64 layout; /* Of the processes that count; see struct tracked_process. */
	__u32 most_entries;

	__u32 entries, hit_count, switches;
	/* The time for which those processes have run since the trial began, less samples. */
	__u64 exposure_ns;
	__u64 last_event_ns, sampling_cost_ns; /* As of the last event. */
	bool is_over;
	struct trial_hit hits[MAX_TRIAL_HITS];
};
