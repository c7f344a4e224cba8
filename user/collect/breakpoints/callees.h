/* What samples say of the functions that one program calls, held against what trials count. */
#pragma once

#include "collect/core/recording.h"

struct candidate {
	const struct image *image; /* It may have been unloaded, until a mapping shows otherwise. */
	uint64_t address;
	double weight_per_ns; /* Of CPU time, lately. */
};

/* Sums over trials of the entries that each found, and of the weight that had predicted them. */
struct scatter {
	double found, predicted;
	double found_squared, products, predicted_squared;
};

/* What a trial found of one function. */
struct finding {
	double entries_per_ns;
	double least_entries_per_ns; /* Had its hits cost the least that they may have. */
	double say_ns;		     /* How much it counts for, beside other trials. */
};

struct callees;

struct callees *callees_new(void);
void callees_free(struct callees *callees);

void callees_see_time(struct callees *callees, uint64_t ns);
void callees_see_branch(struct callees *callees, const struct image *target,
			const struct sampled_branch *branch);

/* A function has run for a time in proportion to this weight. */
void callees_see_heat(struct callees *callees, const struct image *image, uint64_t function,
		      uint64_t weight);

/* The most different branches that one drain has shown. */
unsigned callees_footprint(const struct callees *callees);

enum pick {
	PICK_HOTTEST, /* By time. Each trial lowers a function's claim, so the hottest take turns.
		       */
	PICK_STEADY,  /* At random, among those that more than one drain has shown. */
	PICK_ANY,
};

/* One that was called lately, with at most that weight. False if none turns up. */
bool callees_pick(const struct callees *callees, enum pick pick, double most_weight_per_ns,
		  struct candidate *candidate);

/* Keeps a reference to the image, which must be the candidate's. */
void callees_add_trial(struct callees *callees, const struct candidate *candidate,
		       struct image *image, const struct finding *finding);

/* It is picked no more, and its trials count no further. */
void callees_rule_out(struct callees *callees, const struct candidate *candidate);

/*
 * After a drain: holds the trials against its samples, which had no say in choosing them, and took
 * `cost_share` of the time. Adds both to the window. False once the program has long been idle.
 */
bool callees_settle(struct callees *callees, double cost_share, struct window *window,
		    struct scatter *scatter);
