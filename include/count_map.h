/*
 * A hash table of our own in a BPF array, several times faster than the kernel's, which user space
 * reads through mmap. It has two halves: the programs count in one while the other is drained.
 */
#pragma once

#include "fixed_types.h"

struct count_key {
	__u64 from, to;
	__u64 space;
	__u64 detail;
};

struct count_slot {
	__u64 hash; /* Of the key; 0 if the slot is free. */
	__u64 count, weight;
	struct count_key key;
	__u32 samples,
		last_sample; /* For a branch: how many samples showed it, and the id of the last. */
};

struct count_control {
	__u32 active_half;
	__u32 writers[2];
	__u32 used[2];
	__u64 lost;
};
