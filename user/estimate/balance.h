/*
 * Corrects sampled weights by flow conservation. More traces start in slow code, and none runs
 * through a system call, so the number that cover an instruction changes along a path. The thread's
 * own flow does not: what enters a call comes back from it. So each point takes its level from the
 * points before it, and only its branches' odds from its own samples.
 *
 * Where a loop's entry and exit are covered unevenly, following the flow forward makes the loop too
 * short by as much as following it backward makes it too long. The two are averaged.
 */
#pragma once

#include "estimate/paths.h"

struct correction {
	float factor; /* For the point's weight. */
	float doubt;  /* Of the factor's logarithm. */
	float rarity; /* More doubt, as far as the factor comes from code that few samples reach. */
	float anchored; /* How much of the factor comes from anchors, from 0 to 1. */
};

/* A point whose true level was measured. */
struct anchor {
	uint32_t point;
	double factor; /* By which the correction without anchors was too low. */
	double doubt;
};

/* A doubt: the fewer of the samples reach a point, the further its pace can be from the mean. */
double rarity_of(const struct paths *paths, uint32_t point);

struct balance;

/* Borrows the paths. */
struct balance *balance_new(const struct paths *paths);
void balance_free(struct balance *balance);
DEFINE_OWNED(balance, balance_free)

/* Works everything out again around the anchors, of which a point has one at most. Call it once. */
void balance_anchor(struct balance *balance, GArray *anchors);

struct correction balance_at(const struct balance *balance, uint32_t point);
