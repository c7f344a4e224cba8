/* What branch records saw of one event, and how often it therefore happened. */
#pragma once

#include "estimate/pace.h"

/* A sum of rows. Start from zeros. Every member adds up, so sums of sums are right. */
struct sampled {
	uint64_t weight, records;
	double count;	 /* Executions. Without a useful range it is good only for comparing. */
	double doubt;	 /* Each row's count times the doubt of its pace. */
	double variance; /* Of the count, from the chance of where samples fell. */
};

/* The truth lies between the two nine times in ten. */
struct range {
	double low, high;
};

struct sampled sampled_of_branch(const struct paces *paces, const struct sampled_branch *branch);
struct sampled sampled_of_run(const struct paces *paces, const struct sampled_run *run);
void sampled_add(struct sampled *sum, const struct sampled *part);

/* A sum of the runs that cover an instruction, at that instruction's pace and not their ends'. */
struct sampled sampled_at(const struct paces *paces, const struct sampled *runs, location_t at);

/* The sum must have a record. */
struct range sampled_range(const struct sampled *sum);

/* The same without the doubt of the pace: for comparing code with its neighbours. */
struct range sampled_noise(const struct sampled *sum);

/* Whether it is narrow enough for the count to be shown. */
bool range_is_useful(struct range range);
