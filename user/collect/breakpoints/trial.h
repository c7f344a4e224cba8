/*
 * Hardware breakpoints, armed on one CPU for a few hits or milliseconds. Nothing in the target
 * is written, and the kernel disarms each at either limit with no help from us. A breakpoint bound
 * to a thread would cost that thread time at each context switch, and miss those that start later.
 * So only a machine on which that is safer binds them to one; see debug_unit.h.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "collect/core/recording.h"
#include "trial_log.h"

struct trial_plan {
	int cpu;
	pid_t thread;		   /* 0 for every thread of that CPU. */
	uint64_t layout;	   /* See struct tracked_process. */
	uint64_t sampling_cost_ns; /* Of that CPU so far; see struct cpu_activity. */
	uint64_t addresses[MAX_BREAKPOINTS];
	unsigned count;
	bool times_trap;       /* See struct trial_log. */
	unsigned most_entries; /* For each breakpoint. */
	uint64_t longest_ns;
};

/* What arming and closing costs the CPU, in timer interrupts: for a trial, and for each breakpoint.
 */
#define TRIAL_INTERRUPTS 3
#define BREAKPOINT_INTERRUPTS 3

struct trials;

/* Fails if this machine has no breakpoints. */
struct trials *trials_new(const struct shared_state *shared, GError **error);
void trials_free(struct trials *trials);
DEFINE_OWNED(trials, trials_free)

/* What the trap of a hit cost bpfprof itself. */
double trials_hit_ns(const struct trials *trials);

/*
 * On some CPUs, such as AMD's Zen 4, all code in the cache line of an armed breakpoint runs several
 * times slower. This is what one pass through such a line cost bpfprof itself; 0 on other CPUs.
 */
double trials_pass_ns(const struct trials *trials);

/* How many breakpoints a trial may have: at most MAX_BREAKPOINTS. */
unsigned trials_registers(const struct trials *trials);

/* One at a time. False if the CPU has too few debug registers to spare, or has gone offline. */
bool trial_begin(struct trials *trials, const struct trial_plan *plan);

/* Whether the trial has had its CPU time. After the deadline it counts as finished anyway. */
bool trial_finish_by(struct trials *trials, uint64_t deadline_ns);

/* Gives back the registers. The log holds until the next trial begins. */
const struct trial_log *trial_end(struct trials *trials);
