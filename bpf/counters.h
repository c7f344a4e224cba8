/*
 * Reads the counters that a program keeps for itself, such as `requests++`. A trace shows how often
 * it adds to one, and the counter's value shows how often that really happened since the last trace
 * that saw it. Their ratio is the program's instruction rate, and measuring it does not disturb the
 * program.
 */
#pragma once

#include "branch_counting.h"
#include "counter_steps.h"
#include "regions.h"

#define KNOWN_COUNTERS (1 << 14)

/* A word is taken for a counter once it has risen between this many traces in a row. */
#define QUALIFYING_RISES 4

/* No counter rises faster, so a larger jump means that the memory now holds something else. */
#define MOST_STEPS_PER_NS 4

/*
 * When two words share a slot, one that has begun to qualify is evicted only one time in this many.
 */
#define EVICTION_ODDS 16

/*
 * A counter as the last trace that added to it saw it. CPUs may race here, which only spoils one
 * reading.
 */
struct known_counter {
	__u64 identity;
	__u64 site, seen_at_ns;
	__u64 first_value, last_value;
	__u64 weight; /* Of that trace's additions. */
	__u32 batch, rises;
	__u32 readings;
	__u32 is_irregular; /* It was seen to change by something other than one. */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_COUNTERS);
	__type(key, __u32);
	__type(value, struct known_counter);
} known_counters SEC(".maps");

struct step_walk {
	const struct counter_steps *steps;
	const struct batch *batch;
};

GLOBAL int count_reading(const struct batch *batch, __u64 site, __u64 part, __u64 amount)
{
	if (!batch)
		return 0;

	const struct count_key key = {site, part, batch->space, DETAIL_COUNTER};

	count_add(batch->half, &key, amount);
	return 0;
}

/* Other processes add to a shared counter too, and their traces would be missing from the ratio. */
GLOBAL int is_private_memory(__u64 address)
{
	__u64 last;
	struct vm_area_struct *region = find_region(address, &last);

	return region && !(BPF_CORE_READ(region, vm_flags) & VM_SHARED);
}

static __always_inline void take_reading(const struct step_walk *walk,
					 struct known_counter *counter,
					 const struct counter_step *step)
{
	__u64 rise = step->before - counter->first_value;

	if (step->before < counter->last_value ||
	    rise > MOST_STEPS_PER_NS * (walk->steps->started_ns - counter->seen_at_ns)) {
		counter->rises = 0;
	} else if (counter->rises == QUALIFYING_RISES) {
		count_reading(walk->batch, counter->site, COUNTER_RISE, rise);
		count_reading(walk->batch, counter->site, COUNTER_WEIGHT, counter->weight);
		counter->readings++;
	} else if (++counter->rises == QUALIFYING_RISES) {
		if (is_private_memory(step->address))
			count_reading(walk->batch, step->site, COUNTER_FOUND, 1);
		else
			counter->rises = 0;
	}
}

/*
 * Takes back a word that turned out to be no counter. A sum whose terms are mostly 1 passes for one
 * for a while, but rises too fast. Its readings cannot be removed, so each is reported as a counter
 * of its own, and the estimator distrusts counters with so few readings.
 */
static __always_inline void rule_out(const struct step_walk *walk, struct known_counter *counter)
{
	if (counter->readings)
		count_reading(walk->batch, counter->site, COUNTER_FOUND, counter->readings);
	counter->readings = counter->rises = 0;
	counter->is_irregular = true;
}

static long see_step(__u32 index, struct step_walk *walk)
{
	const struct counter_step *step = step_at(walk->steps, index);
	__u64 identity = mix_bits(mix_bits(step->address) ^ space_program(walk->batch->space));
	__u32 slot = identity % KNOWN_COUNTERS;
	struct known_counter *counter = bpf_map_lookup_elem(&known_counters, &slot);

	if (!counter)
		return 1;
	if (counter->identity != identity) {
		if (counter->rises > 1 && walk->batch->id % EVICTION_ODDS)
			return 0;
		*counter = (struct known_counter){.identity = identity, .last_value = ~0ULL};
	}
	if (step->after != step->before + 1)
		rule_out(walk, counter);
	if (counter->is_irregular)
		return 0;
	if (counter->batch != walk->batch->id) {
		take_reading(walk, counter, step);
		counter->batch = walk->batch->id;
		counter->site = step->site;
		counter->seen_at_ns = walk->steps->started_ns;
		counter->first_value = counter->last_value = step->before;
		counter->weight = 0;
	}
	/*
	 * If something else changed the word within the trace, last_value stays behind, and so the
	 * next reading is rejected.
	 */
	if (step->before == counter->last_value)
		counter->last_value = step->after;
	else
		counter->last_value = ~0ULL;
	counter->weight += walk->batch->weight;
	return 0;
}

GLOBAL int read_counters(const struct counter_steps *steps, const struct batch *batch)
{
	struct step_walk walk = {steps, batch};

	if (steps && batch)
		bpf_loop(steps->count < MAX_COUNTER_STEPS ? steps->count : MAX_COUNTER_STEPS,
			 see_step, &walk, 0);
	return 0;
}
