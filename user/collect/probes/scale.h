/*
 * Measures how many executions a unit of sampled weight stands for. A trial probes a few functions
 * that samples have seen, for a moment, and compares their rate with what later samples say.
 */
#pragma once

#include "collect/probes/survey.h"

struct scale;

struct scale *scale_new(struct recording *recording);
void scale_free(struct scale *scale);

/* Call after each drain of the samples. */
void scale_see_drain(struct scale *scale);

/* Returns how many probes it planted: 0 if a trial is under way, or no function suits one. */
unsigned scale_begin_trial(struct scale *scale, struct survey *survey, unsigned most_probes);

/* Whether the shard is a trial's. That ends if it has cost too much. */
bool scale_see_hits(struct scale *scale, const struct shard *shard);

/* Drops the trial that is under way in this set, if any. */
void scale_cancel(struct scale *scale, const struct probe_set *set);

/* What the hits of all trials so far have cost. */
uint64_t scale_cost_ns(const struct scale *scale);

/* Moves the ended trials into the profile's totals, unless they must wait for more samples. */
void scale_take(struct scale *scale, struct profile *profile);
