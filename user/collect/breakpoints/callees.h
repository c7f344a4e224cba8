/*
 * The functions that one program calls. Trials are chosen among them by their sampled weight, and
 * each result is compared with the weight that later samples give.
 */
#pragma once

#include "collect/core/recording.h"

struct candidate {
	/* It may be freed already, so use it only once a mapping has it. */
	const struct image *image;
	uint64_t address;
	/* Where its entries are counted: at `address`, or at the only call of it that was seen. */
	uint64_t place;
	double weight_per_ns; /* Its recent weight for each nanosecond of CPU time. */
};

/*
 * Sums over all trials, from which follow the mean of found over predicted entries, and its error.
 */
struct scatter {
	double found, predicted;
	double found_squared, products, predicted_squared;
};

/* What a trial found of one function. */
struct finding {
	double entries_per_ns;
	double least_entries_per_ns; /* A lower bound, for the lowest cost of a hit. */
	double influence_ns;	     /* Its weight in the mean of all trials. */
};

struct callees;

struct callees *callees_new(void);
void callees_free(struct callees *callees);

void callees_see_time(struct callees *callees, uint64_t ns);
void callees_see_branch(struct callees *callees, const struct image *target,
			const struct sampled_branch *branch);

/* Adds to the function's heat, a weight that is proportional to the time that it has run. */
void callees_see_heat(struct callees *callees, const struct image *image, uint64_t function,
		      uint64_t weight);

/* The most different branches that one drain has shown, as a measure of the program's size. */
unsigned callees_footprint(const struct callees *callees);

enum pick {
	PICK_HOTTEST, /* By its time divided by its trials, so that the hottest take turns. */
	PICK_STEADY,  /* At random, among those that more than one drain has shown. */
	PICK_ANY,
};

/* The most weight for each nanosecond of CPU time. */
struct pick_limits {
	double entries;
	double passes; /* Of all branches into and out of the breakpoint's cache line. */
};

/* Picks a function that was called lately and is within the limits. False if none is found. */
bool callees_pick(const struct callees *callees, enum pick pick, const struct pick_limits *limits,
		  struct candidate *candidate);

/* Keeps a reference to the image, which must be the candidate's. */
void callees_add_trial(struct callees *callees, const struct candidate *candidate,
		       struct image *image, const struct finding *finding);

/* The function loses its turn, so that the next hottest gets one. */
void callees_pass_over(struct callees *callees, const struct candidate *candidate);

/* The function is not picked again, and its open trials are dropped. */
void callees_rule_out(struct callees *callees, const struct candidate *candidate);

/*
 * Call it after each drain. It compares the open trials with the new samples, and adds both to the
 * window. Using later samples avoids a bias, as those did not choose the function. `cost_share` is
 * the share of the time that sampling took. Returns false once the program has long been idle.
 */
bool callees_settle(struct callees *callees, double cost_share, struct window *window,
		    struct scatter *scatter);
