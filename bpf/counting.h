/* The BPF side of count_map.h. */
#pragma once

#include "count_map.h"
#include "tracked.h"

#define COUNT_ATTEMPTS 48

/* A power of two. The map has twice as many entries. */
const volatile __u32 slots_per_half;

struct count_control count_control;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct count_slot);
} counts SEC(".maps");

static __always_inline void counting_end(__u32 half)
{
	atomic_add_ordered(count_control.writers[half & 1], -1);
}

/* Returns the half to count in, which will not be drained before counting_end(). */
static __always_inline __u32 counting_begin(void)
{
	/*
	 * Announces a writer in both halves before choosing one, so that user space may switch
	 * halves at any moment.
	 */
	atomic_add(count_control.writers[0], 1);
	atomic_add_ordered(count_control.writers[1], 1);

	__u32 half = READ_ONCE(count_control.active_half) & 1;
	counting_end(!half);
	return half;
}

static __always_inline __u64 hash_key(const struct count_key *key)
{
	__u64 hash = mix_bits(mix_bits(key->from) ^ key->to);

	return mix_bits(mix_bits(hash ^ key->space) ^ key->detail) | 1ULL << 63;
}

static __always_inline struct count_slot *slot_for(__u32 half, __u64 hash)
{
	__u32 index = half * slots_per_half + (hash & (slots_per_half - 1));

	return bpf_map_lookup_elem(&counts, &index);
}

static __always_inline bool claim_slot(struct count_slot *slot, __u32 half, __u64 hash,
				       const struct count_key *key)
{
	__u64 owner = __sync_val_compare_and_swap(&slot->hash, 0, hash);

	if (owner != 0)
		return owner == hash;
	slot->key = *key;
	if (atomic_add(count_control.used[half & 1], 1) == slots_per_half / 2)
		notify(NOTICE_MAP_FILLING, 0);
	return true;
}

/*
 * Returns the key's slot, or NULL if there is no room. Equal hashes are taken for equal keys, so
 * nobody waits for a slot's key to be written.
 */
static __always_inline struct count_slot *find_slot(__u32 half, __u64 hash,
						    const struct count_key *key)
{
#pragma clang loop unroll(disable)
	for (__u32 attempt = 0; attempt < COUNT_ATTEMPTS; attempt++) {
		struct count_slot *slot = slot_for(half, hash + attempt);

		if (!slot)
			break;

		__u64 owner = READ_ONCE(slot->hash);
		if (owner == hash || (owner == 0 && claim_slot(slot, half, hash, key)))
			return slot;
	}
	return NULL;
}

static __always_inline struct count_slot *count_hashed(__u32 half, __u64 hash,
						       const struct count_key *key, __u64 weight)
{
	struct count_slot *slot = find_slot(half, hash, key);

	if (!slot) {
		atomic_add(count_control.lost, 1);
		return NULL;
	}
	atomic_add(slot->count, 1);
	atomic_add(slot->weight, weight);
	return slot;
}

static __always_inline void count_add(__u32 half, const struct count_key *key, __u64 weight)
{
	count_hashed(half, hash_key(key), key, weight);
}
