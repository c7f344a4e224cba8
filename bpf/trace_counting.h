/*
 * Counts the branch records of a trace. Their slots in the hash table have left the CPU's caches
 * since the last sample, so all are first prefetched together.
 */
#pragma once

#include "branch_counting.h"
#include "lookahead/state.h"

#define FETCHED_TOGETHER 32

/* A call and its return cost a third as much as counting a record, so each call counts several. */
#define COUNTED_TOGETHER 4

struct trace_walk {
	struct batch batch;
	struct lookahead *la;
};

static __always_inline struct count_key traced_key(const struct trace_walk *walk, __u64 index)
{
	return branch_key(&walk->batch, pinned(&AT(walk->la->records, index)));
}

/* Prefetches with plain loads, whose cache misses overlap. Those of atomic additions would not. */
static long fetch_some_slots(__u32 group, struct trace_walk *walk)
{
	__u64 first =
		bounded(group, LOOKAHEAD_MAX_INSTRUCTIONS / FETCHED_TOGETHER) * FETCHED_TOGETHER;
	__u64 *hashes = pinned(&walk->la->hashes[first]);
	__u32 half = walk->batch.half;

	NO_UNROLL
	for (__u64 i = 0; i < FETCHED_TOGETHER; i++) {
		const struct count_key key = traced_key(walk, first + i);

		hashes[i] = hash_key(&key) & -(opaque(first + i - walk->la->record_count) >> 63);
	}
	UNROLL
	for (__u64 i = 0; i < FETCHED_TOGETHER; i++) {
		const struct count_slot *slot = slot_for(half, hashes[i]);

		if (slot)
			(void)READ_ONCE(slot->hash);
	}
	return 0;
}

static long count_some_records(__u32 group, struct trace_walk *walk)
{
	NO_UNROLL
	for (__u64 i = 0; i < COUNTED_TOGETHER; i++) {
		__u64 index = opaque(group * COUNTED_TOGETHER + i);

		if (index >= walk->la->record_count)
			return 1;

		const struct count_key key = traced_key(walk, index);

		count_branch(&walk->batch, &key, AT(walk->la->hashes, index));
	}
	return 0;
}

static __always_inline void count_trace(struct trace_walk *walk)
{
	__u32 count = walk->la->record_count;

	bpf_loop((count + FETCHED_TOGETHER - 1) / FETCHED_TOGETHER, fetch_some_slots, walk, 0);
	bpf_loop(LOOKAHEAD_MAX_INSTRUCTIONS / COUNTED_TOGETHER, count_some_records, walk, 0);
}
