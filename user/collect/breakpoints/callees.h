/* What samples say of the functions that one program calls, held against what trials count. */
#pragma once

#include "collect/core/recording.h"

struct candidate {
	const struct image *image; /* Only ever compared, as it may have been unloaded. */
	uint64_t address;
	double weight_per_ns; /* Of CPU time, lately. */
};

/* Sums over trials of what each found, and of the weight that had predicted it. */
struct scatter {
	double found, predicted;
	double found_squared, products, predicted_squared;
};

/* Counted entries, and the sampled weight that stood for as much time. */
struct evidence {
	double entries, weight;
	uint64_t records; /* Behind that weight. */
	unsigned trials;  /* That met an entry. */
	struct scatter scatter;
};

struct callees;

struct callees *callees_new(void);
void callees_free(struct callees *callees);

void callees_see_time(struct callees *callees, uint64_t ns);
void callees_see_branch(struct callees *callees, const struct image *target,
			const struct sampled_branch *branch);

/* The most different branches that one drain has shown. */
unsigned callees_footprint(const struct callees *callees);

/* One at random among those called lately, with at most that weight. False if none turns up. */
bool callees_pick(const struct callees *callees, double most_weight_per_ns,
		  struct candidate *candidate);

/* The trial's say in the scale is that of `ns` of CPU time. */
void callees_add_trial(struct callees *callees, const struct candidate *candidate,
		       double entries_per_ns, double ns);

/* It is picked no more, and its trials count no further. */
void callees_rule_out(struct callees *callees, const struct candidate *candidate);

/*
 * After a drain: holds the trials against its samples, which had no say in choosing them, and took
 * `cost_share` of the time. False once the program has long been idle.
 */
bool callees_settle(struct callees *callees, double cost_share, struct evidence *sum);
