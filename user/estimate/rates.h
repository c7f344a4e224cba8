/*
 * Samples fall by time, so a sampled weight says how often code would have run at one instruction a
 * nanosecond. Multiplying it by the instruction rate at which that code really ran gives its
 * executions.
 */
#pragma once

#include "profile/profile.h"

struct rate {
	double scale;	    /* Executions for each unit of weight. */
	double uncertainty; /* The standard deviation of log(scale). */
};

/* What is needed to turn one row of samples into a count with a range. */
struct row_rate {
	struct rate rate;
	/* The row's independent samples. One trace can add many records, but counts once here. */
	double samples;
};

struct rates;

/* The profile must be sorted, and outlive the result. */
struct rates *rates_new(const struct profile *profile);
void rates_free(struct rates *rates);
DEFINE_OWNED(rates, rates_free)

struct rate rates_at(const struct rates *rates, location_t location);

struct row_rate rates_of_branch(const struct rates *rates, const struct sampled_branch *branch);
struct row_rate rates_of_run(const struct rates *rates, const struct sampled_run *run);

/* The mean rate of the whole program, for weights that belong to no one address. */
struct rate rates_overall(const struct rates *rates);

/* If no rate was measured, the scales only compare code with other code, and give no counts. */
bool rates_are_measured(const struct rates *rates);
