/*
 * The mapping that holds an address of the current process. bpf_find_vma() can be called only once
 * in an interrupt, so this walks the kernel's maple tree itself (lib/maple_tree.c). It takes no
 * lock, and trusts a result only if the mapping says that it is the right one.
 */
#pragma once

#include "common.h"

/* Of the kernel's include/linux/mm.h. */
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8
#define VM_PFNMAP 0x400
#define VM_IO 0x4000

/* A pointer to a node has a tag and the node's type in its low byte. */
#define NODE_ADDRESS(entry) ((entry) & ~0xffULL)
#define NODE_TYPE(entry) ((entry) >> 3 & 0xf)
#define NODE_LEAF 1
#define NODE_WITH_GAPS 3

/* Enough for a million mappings in nodes that are half full. */
#define TALLEST_TREE 8
#define PIVOTS(type) (bpf_core_field_size(type, pivot) / sizeof(__u64))

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

/* Follows the slot that covers `address`, and lowers *last to that slot's last address. */
static __always_inline __u64 follow_slot(__u64 entry, __u64 address, __u64 *last)
{
	bool has_gaps = NODE_TYPE(entry) == NODE_WITH_GAPS;
	__u64 pivots = has_gaps ? PIVOTS(struct maple_arange_64) : PIVOTS(struct maple_range_64);
	__u64 pivot = NODE_ADDRESS(entry) + bpf_core_field_offset(struct maple_range_64, pivot);

	/* The slots follow the pivots. A last slot has no pivot, or 0. */
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < PIVOTS(struct maple_range_64) && i < pivots; i++) {
		__u64 end = kernel_word(pivot);

		if (end - 1 >= address - 1) {
			*last = end ?: *last;
			break;
		}
		pivot += sizeof(__u64);
	}
	return kernel_word(pivot + pivots * sizeof(__u64));
}

/* NULL if nothing is mapped there. Either way, *last is the last address with the same answer. */
static __always_inline struct vm_area_struct *find_region(__u64 address, __u64 *last)
{
	struct mm_struct *memory = current_memory();
	__u64 entry = (__u64)BPF_CORE_READ(memory, mm_mt.ma_root);
	bool is_leaf = false;

	*last = ~0ULL;
#pragma clang loop unroll(disable)
	for (__u32 level = 0; level < TALLEST_TREE && !is_leaf; level++) {
		is_leaf = NODE_TYPE(entry) == NODE_LEAF;
		entry = follow_slot(entry, address, last);
	}

	struct vm_area_struct *region = (void *)entry;
	if (!region || BPF_CORE_READ(region, vm_mm) != memory ||
	    address < BPF_CORE_READ(region, vm_start) || address >= BPF_CORE_READ(region, vm_end))
		return NULL;
	return region;
}
