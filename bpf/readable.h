/* Keeps reads of the target away from devices, where a read can clear a register or pop a queue. */
#pragma once

#include "regions.h"

#define REMEMBERED_RANGES 16

struct address_range {
	__u64 start, size;
};

/*
 * Addresses that are known to be ordinary memory. They are forgotten when the mappings change,
 * since the target may map a device there.
 */
struct readable_ranges {
	__u64 space, version;
	__u64 found;
	struct address_range ranges[REMEMBERED_RANGES];
};

/* Refuses device memory. The vDSO's clock pages have a device's flags but no file, and are safe. */
static __always_inline bool find_readable(struct address_range *range, __u64 address)
{
	__u64 last;
	struct vm_area_struct *region = find_region(address, &last);

	if (!region || (BPF_CORE_READ(region, vm_flags) & (VM_IO | VM_PFNMAP) &&
			BPF_CORE_READ(region, vm_file)))
		return false;
	range->start = BPF_CORE_READ(region, vm_start);
	range->size = BPF_CORE_READ(region, vm_end) - range->start;
	return true;
}

/*
 * A number that changes whenever a mapping does. Kernels before 6.4 keep none, so there it changes
 * at every call.
 */
static __always_inline __u64 version_of_mappings(const struct readable_ranges *known)
{
	struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	struct mm_struct___with_counter *older = (void *)memory;

	if (bpf_core_field_exists(memory->mm_lock_seq.sequence))
		return memory->mm_lock_seq.sequence;
	if (bpf_core_field_exists(older->mm_lock_seq))
		return older->mm_lock_seq;
	return known->version + 1;
}

/* Forgets the ranges if the mappings have changed. Call it in each interrupt, before may_read(). */
static __always_inline void renew_readable_ranges(struct readable_ranges *known, __u64 space)
{
	__u64 version = version_of_mappings(known);

	if (known->space == space && known->version == version)
		return;
	__builtin_memset(known, 0, sizeof(*known));
	known->space = space;
	known->version = version;
}

/* Global, so that the verifier goes through the walk only once. */
GLOBAL int learn_readable_range(struct readable_ranges *known, __u64 address)
{
	if (!known || !find_readable(&known->ranges[known->found % REMEMBERED_RANGES], address))
		return false;
	known->found++;
	return true;
}

/* Whether the address is ordinary memory. The read must not cross a page. */
static __always_inline bool may_read(struct readable_ranges *known, __u64 address)
{
	barrier_var(known);
#pragma clang loop unroll(disable)
	for (__u64 i = 0; i < REMEMBERED_RANGES; i++) {
		if (address - known->ranges[i].start < known->ranges[i].size)
			return true;
	}
	return learn_readable_range(known, address);
}

/* The same for an 8-byte read, with a cache of just one range. */
__noinline int may_read_word(struct address_range *known, __u64 address)
{
	if (!known || (address - known->start >= known->size && !find_readable(known, address)))
		return false;
	return address + sizeof(__u64) - known->start <= known->size;
}
