/*
 * From the log of a trial to how often a function would have been entered without it. A hit costs
 * its trap, and in a VM also the target's predictors and TLB, so that it runs slowly for a while.
 */
#pragma once

#include "base/array.h"
#include "trial_log.h"

struct disturbance {
	double hit_ns;	/* The trap. */
	double cold_ns; /* The most that is lost after it, if the next hit is far off. */
};

/* For a program whose samples show that many different branches. */
struct disturbance disturbance_of(double hit_ns, unsigned branches);

/* Entries that come closer than this on average cannot be timed. */
double shortest_gap_ns(const struct disturbance *disturbance);

/* Whether entries so close need a twin, to show the cost of a hit more exactly. */
bool needs_twin(const struct disturbance *disturbance, double gap_ns);

struct trial_rate {
	bool is_known;	  /* False if the target hardly ran on that CPU, or others took the hits. */
	bool is_too_fast; /* Then the rate is only the highest that can be timed. */
	double entries_per_ns;	     /* Of undisturbed CPU time. */
	double least_entries_per_ns; /* Had its hits cost the least that they may have. */
	double hit_ns;		     /* What a trap cost in this trial. */
};

struct trial_rate trial_rate(const struct trial_log *log, unsigned breakpoint,
			     const struct disturbance *usual);
