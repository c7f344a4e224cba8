/* The stores of one trace that may be to counters. counters.h judges them after the trace. */
#pragma once

#include "common.h"

/* Half of the longest trace, as a loop that counts takes at least two instructions. */
#define MAX_COUNTER_STEPS 1024

/* Steps other than one are noted too, as they show which words are no plain counters. */
#define LARGEST_STEP 255

/* Smaller values are mostly indexes and reference counts, and larger ones pointers. */
#define LOWEST_COUNT (1ULL << 12)
#define HIGHEST_COUNT (1ULL << 44)

struct counter_step {
	__u64 address, site;
	__u64 before, after;
};

struct counter_steps {
	__u64 count;
	__u64 started_ns;
	struct counter_step steps[MAX_COUNTER_STEPS];
};

static __always_inline struct counter_step *step_at(const struct counter_steps *steps, __u64 index)
{
	barrier_var(index);

	const struct counter_step *step = &steps->steps[index % MAX_COUNTER_STEPS];

	barrier_var(step);
	return (struct counter_step *)step;
}

static __always_inline void note_store(struct counter_steps *steps, __u64 site, __u64 address,
				       __u64 size, __u64 before, __u64 after)
{
	if (__builtin_expect(after == before || after - before + LARGEST_STEP > 2 * LARGEST_STEP,
			     1))
		return;

	__u64 mask = ~0ULL >> (64 - 8 * size) % 64;

	if (size >= sizeof(__u32) && (before & mask) - LOWEST_COUNT < HIGHEST_COUNT)
		*step_at(steps, steps->count++) =
			(struct counter_step){address, site, before & mask, after & mask};
}
