/* What branch records saw of one event, and how often it therefore happened. */
#pragma once

#include "estimate/rates.h"

/* A sum of rows, which starts as zeros. Every member is additive, so sums can be added too. */
struct sampled {
	uint64_t weight, records;
	double count;	    /* The estimated executions. */
	double uncertainty; /* Each row's count times the uncertainty of its rate. */
	double variance;    /* The count's variance that is due to sampling. */
};

/* The truth lies between the two nine times in ten. */
struct range {
	double low, high;
};

struct sampled sampled_of_branch(const struct rates *rates, const struct sampled_branch *branch);
struct sampled sampled_of_run(const struct rates *rates, const struct sampled_run *run);
void sampled_add(struct sampled *sum, const struct sampled *part);

/*
 * Converts a sum of the runs that cover an instruction to that instruction's own rate. Each run was
 * counted at the rate of its last instruction.
 */
struct sampled sampled_at(const struct rates *rates, const struct sampled *runs, location_t at);

/* The range of the count. The sum must hold at least one record. */
struct range sampled_range(const struct sampled *sum);

/*
 * The range that sampling alone gives. It suits comparing code with its neighbours, which have the
 * same error in their rate.
 */
struct range sampled_noise(const struct sampled *sum);

/* Whether it is narrow enough for the count to be shown. */
bool range_is_useful(struct range range);
