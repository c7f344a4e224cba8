/*
 * Turns what a profile observed into counts with ranges. Reports and exports all get their counts
 * here, so they always agree.
 */
#pragma once

#include "estimate/sampled.h"

/* From least to most certain. */
enum quality {
	QUALITY_NOT_COUNTED,
	QUALITY_SHARE, /* Sampled, but too unsure to be shown as a count. */
	QUALITY_ESTIMATED,
	QUALITY_AT_LEAST, /* `low` was counted, and too little is known of the rest of the time. */
	QUALITY_EXACT,
};

/* A count together with how far it can be trusted. */
struct figure {
	enum quality quality;
	uint64_t count;	    /* The best guess, whatever the quality: for ranking and for exports. */
	uint64_t low, high; /* The truth lies between the two nine times in ten. */
	uint64_t records;   /* The branch records behind it; 0 if it comes from probes. */
	double share;	    /* Its share of all such events. A report fills this in. */
};

/* What probes and samples each saw of one event. The two are never simply added together. */
struct tally {
	uint64_t counted;
	struct sampled sampled;
};

/* What could observe the event. */
struct basis {
	const struct module *module;	       /* May be NULL. */
	const struct counted_function *probed; /* NULL if there was no probe. */
	bool is_exact;
};

struct estimator;

/* The profile must be sorted, and outlive the result. It takes a while, so make only one. */
struct estimator *estimator_new(const struct profile *profile);
void estimator_free(struct estimator *estimator);
DEFINE_OWNED(estimator, estimator_free)

const struct profile *estimator_profile(const struct estimator *estimator);
const struct rates *estimator_rates(const struct estimator *estimator);

void tally_add(struct tally *sum, const struct tally *part);

/*
 * Chooses between the probe and the samples, and extrapolates over any time that the chosen one
 * missed.
 */
struct figure estimate_tally(const struct estimator *estimator, const struct tally *tally,
			     const struct basis *basis);

struct entry_figures {
	struct figure all, external;
};

/* The same for a function's entries, given the sampled calls to it. `probed` may be NULL. */
struct entry_figures estimate_function_entries(const struct estimator *estimator,
					       const struct module *module,
					       const struct counted_function *probed,
					       const struct sampled *all,
					       const struct sampled *external);

/* Estimates from the samples alone. The count is zero only if the weight is. */
struct figure estimate_sampled(const struct estimator *estimator, const struct sampled *sampled,
			       const struct module *module);

/* Like estimate_sampled(), but quicker, as it works out no range. */
uint64_t estimate_count(const struct estimator *estimator, const struct sampled *sampled,
			const struct module *module);

/* Wraps a count from probes, unchanged. */
struct figure estimate_counted(const struct estimator *estimator, uint64_t count, bool is_exact);

/* For a weight without an address, these give the likely executions and an upper bound. */
double estimate_anywhere(const struct estimator *estimator, double weight);
double estimate_anywhere_at_most(const struct estimator *estimator, double weight);

/* The executions that an average branch record stands for; 0 without records. */
uint64_t estimate_one_record(const struct estimator *estimator);

/* For how much of its module's running time the function had a probe. `probed` may be NULL. */
double probed_share(const struct profile *profile, const struct counted_function *probed);

/* Whether that share is so large that only strong evidence from samples can overrule the probe. */
bool probe_is_trusted(const struct profile *profile, const struct counted_function *probed);

/* Whether the probe counted every call, and told the call sites apart. */
bool probe_has_exact_callers(const struct profile *profile, const struct counted_function *probed);

/* Whether an exact_*_captures field of struct counted_function covers all of a module's time. */
static inline bool covers_all_captures(uint64_t exact_captures, const struct module *module)
{
	return module && exact_captures > 0 && exact_captures == module->captures;
}

static inline double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}
