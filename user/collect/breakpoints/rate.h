/* From the log of a trial to how often the function would have been entered without it. */
#pragma once

#include "base/array.h"
#include "trial.h"

struct trial_result {
	unsigned entries;
	double undisturbed_ns; /* The CPU time in which they would have come. */
	double doubt_ns;       /* The standard error of that, from the cost of hits alone. */
	double hit_ns;	       /* As the twin showed it, or 0. */
	bool was_cut_short;    /* By the limit on hits, before the deadline. */
};

/* `hit_ns` is what a hit has cost before; it serves a log without a twin. */
struct trial_result trial_result(const struct trial_log *log, double hit_ns);
