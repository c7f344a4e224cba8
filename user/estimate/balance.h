/*
 * Corrects sampled weights by flow conservation. More traces start in slow code, and none runs
 * through a system call, so the number of traces that cover an instruction changes along a path.
 * The real number of executions does not: what enters a call comes back from it. So each point
 * takes its correction factor from the points that lead to it, and only the probabilities of its
 * branches from its own samples.
 *
 * Where a loop's entry and exit are covered unevenly, following the flow forward makes the loop too
 * short by as much as following it backward makes it too long. The two are averaged.
 */
#pragma once

#include "estimate/paths.h"

struct correction {
	float factor;	   /* The point's weight is multiplied by this. */
	float uncertainty; /* The standard deviation of log(factor). */
	float rarity;	   /* Further uncertainty, from code that few samples reach. */
	float anchored;	   /* How much of the factor comes from anchors, from 0 to 1. */
};

/* A point whose true number of executions was measured, which balancing must keep. */
struct anchor {
	uint32_t point;
	double factor; /* How much too low the correction without anchors was. */
	double uncertainty;
};

/*
 * Code that few samples reach can run much faster or slower than the mean. Returns the uncertainty
 * that this adds.
 */
double rarity_of(const struct paths *paths, uint32_t point);

struct balance;

/* The paths must outlive the result. */
struct balance *balance_new(const struct paths *paths);
void balance_free(struct balance *balance);
DEFINE_OWNED(balance, balance_free)

/* Solves again with the anchors fixed. Call it once, with at most one anchor for a point. */
void balance_anchor(struct balance *balance, GArray *anchors);

struct correction balance_at(const struct balance *balance, uint32_t point);
