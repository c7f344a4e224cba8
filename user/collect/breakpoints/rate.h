/*
 * Works out from a trial's log how often a function would have been entered without the
 * breakpoints. A hit costs its trap. In a VM it also empties the branch predictors and the TLB, so
 * that the target runs slowly for a while.
 */
#pragma once

#include "base/array.h"
#include "trial_log.h"

struct disturbance {
	double hit_ns;	/* The time of the trap. */
	double cold_ns; /* The most time that is lost to slow running after it. */
};

/* For a program whose samples show that many different branches. */
struct disturbance disturbance_of(double hit_ns, unsigned branches);

/* Entries that come closer than this on average cannot be timed. */
double shortest_gap_ns(const struct disturbance *disturbance);

/*
 * Whether entries this close together need a timing breakpoint: a second one on the next
 * instruction, which measures the trap itself.
 */
bool needs_trap_timing(const struct disturbance *disturbance, double gap_ns);

struct trial_rate {
	/* False if the target hardly ran on that CPU, or another process used up the hits. */
	bool is_known;
	bool is_too_fast; /* The entries were too close to time, so the rate is a lower bound. */
	double entries_per_ns;	     /* Of undisturbed CPU time. */
	double least_entries_per_ns; /* A lower bound, for the lowest cost of a hit. */
	double hit_ns;		     /* What a trap cost in this trial. */
};

struct trial_rate trial_rate(const struct trial_log *log, unsigned breakpoint,
			     const struct disturbance *usual);
