/* Whether a profile can tell code that is cold from code that samples have merely not met yet. */
#pragma once

#include "profile/profile.h"

/* With fewer samples, a capture is too short to draw conclusions from. */
#define FEWEST_SAMPLES 1000

/* A branch is rare if fewer records than this show it, or if they all are of one sample. */
#define RARE_RECORDS 5
#define MOST_RARE_SHARE 0.05

enum verdict {
	VERDICT_NO_BRANCHES,
	VERDICT_TOO_SHORT, /* What was not seen may well be warm. */
	VERDICT_ENOUGH,
	VERDICT_EXACT,
};

struct sufficiency {
	enum verdict verdict;
	uint64_t samples;
	/* The share of all branching that is in rare branches. It estimates how much is unseen. */
	double rare_share;
	/* If too short: about how much more of the target's CPU time, under this load, would do. */
	uint64_t missing_cpu_ns;
};

struct sufficiency sufficiency_of_module(const struct profile *profile,
					 const struct module *module);

/* Judges several modules together. `chosen` is indexed by module number, from 0. */
struct sufficiency sufficiency_of_modules(const struct profile *profile, const bool *chosen);

/* "Capture about 2.5 min more of its CPU time, or merge captures." For one that is too short. */
char *sufficiency_advice(const struct sufficiency *sufficiency);
