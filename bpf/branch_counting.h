/* Counts the branch records of one sample, whichever source they come from. */
#pragma once

#include "counting.h"
#include "sampling.h"

struct sampler_statistics statistics;

struct batch {
	__u64 space;
	__u64 weight; /* Of each record. */
	__u32 half;
	__u32 id; /* A random number that tells this sample from the ones before it. */
};

static __always_inline struct count_key branch_key(const struct batch *batch,
						   const struct branch_record *record)
{
	struct count_key key = {record->from, record->to, batch->space, record->kind};

	if (record->mispredicted)
		key.detail |= DETAIL_MISPREDICTED;
	if (record->start)
		key.detail |= DETAIL_HAS_RUN | (record->from - record->start)
						       << DETAIL_NUMBER_SHIFT;
	return key;
}

static __always_inline void count_branch(const struct batch *batch, const struct count_key *key,
					 __u64 hash)
{
	struct count_slot *slot = count_hashed(batch->half, hash, key, batch->weight);

	if (slot) {
		slot->samples += slot->last_sample != batch->id;
		slot->last_sample = batch->id;
	}
}

static __always_inline void count_sample(const struct batch *batch, __u64 address, __u64 stop,
					 __u64 period_ns)
{
	struct count_key key = {address, 0, batch->space,
				DETAIL_SAMPLE | stop << DETAIL_NUMBER_SHIFT};

	count_add(batch->half, &key, period_ns);
	atomic_add(statistics.samples, 1);
}

/* Rounds up or down at random, so that small weights are right on average. */
static __always_inline __u64 record_weight(__u64 period_ns, __u32 instructions)
{
	return (period_ns + bpf_get_prandom_u32() % instructions) / instructions;
}
