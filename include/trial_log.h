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
	/*
	 * Breakpoint 1 is a timing breakpoint. It is on the instruction after breakpoint 0, so the
	 * gap between their hits shows what a trap costs.
	 */
	bool times_trap;

	__u32 entries[MAX_BREAKPOINTS]; /* By any process. */
	__u32 hit_count, switches;
	/*
	 * How long the targets have run on that CPU since the trial began, without the time of
	 * samples.
	 */
	__u64 exposure_ns;
	__u64 last_event_ns, sampling_cost_ns; /* As of the last event. */
	bool is_over;
	struct trial_hit hits[MAX_TRIAL_HITS];
};
