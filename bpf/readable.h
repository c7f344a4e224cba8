/* Keeps reads of the target away from devices, where a read can clear a register or pop a queue. */
#pragma once

#include "regions.h"

#define REMEMBERED_RANGES 8

struct address_range {
	__u64 start, size;
};

/* Good for one interrupt only, as the target may map a device there afterwards. */
struct readable_ranges {
	struct address_range ranges[REMEMBERED_RANGES];
	__u64 found;
};

/* The kernel's clock pages have a device's flags, but no file, and are ordinary memory. */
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

static __always_inline void forget_readable_ranges(struct readable_ranges *known)
{
	__builtin_memset(known, 0, sizeof(*known));
}

/* For a read within one page. Global, so that the verifier goes through the walk only once. */
__noinline int may_read(struct readable_ranges *known, __u64 address)
{
	if (!known)
		return false;
	for (__u32 i = 0; i < REMEMBERED_RANGES; i++) {
		if (address - known->ranges[i].start < known->ranges[i].size)
			return true;
	}
	return find_readable(&known->ranges[known->found++ % REMEMBERED_RANGES], address);
}

/* The same for eight bytes, with room to remember one range. */
__noinline int may_read_word(struct address_range *known, __u64 address)
{
	if (!known || (address - known->start >= known->size && !find_readable(known, address)))
		return false;
	return address + sizeof(__u64) - known->start <= known->size;
}
