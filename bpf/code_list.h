/* Lists the code of the current process, which may be gone before user space can read /proc. */
#pragma once

#include "known_files.h"
#include "regions.h"
#include "tracked.h"

/* A process with more mappings is hardly short-lived, and the walk would cost it too much. */
#define MOST_WALKED_REGIONS 512

const volatile __u64 page_size;

/*
 * This is kept in a map. On the stack, Linux 6.1's verifier would take the values of a loop's first
 * round for constants.
 */
struct listing {
	__u64 address, executable;
	bool is_complete, has_unknown_file;
	struct code_list list;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct listing);
} listings SEC(".maps");

static __always_inline __u64 identify_file(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	return mix_bits(mix_bits((__u64)inode) ^ BPF_CORE_READ(inode, i_ino));
}

/* False for code that only /proc can explain: generated, copied or writable. */
static __always_inline bool list_region(struct listing *listing, struct vm_area_struct *region)
{
	struct file *file = BPF_CORE_READ(region, vm_file);
	__u64 index = listing->list.notice.code_list.count++;

	barrier_var(index);
	if (index >= MAX_LISTED_REGIONS || BPF_CORE_READ(region, vm_flags) & (VM_WRITE | VM_SHARED))
		return false;

	struct code_region *listed = &listing->list.regions[index];
	listed->start = BPF_CORE_READ(region, vm_start);
	listed->end = BPF_CORE_READ(region, vm_end);
	listed->offset = BPF_CORE_READ(region, vm_pgoff) * page_size;
	listed->file = FILE_OF_VDSO;
	if (!file)
		return listed->start == (__u64)BPF_CORE_READ(region, vm_mm, context.vdso);
	listed->file = mix_bits(mix_bits(identify_file(file)) ^ listing->executable);
	listing->has_unknown_file |= !bpf_map_lookup_elem(&known_files, &listed->file);
	return true;
}

static long list_next_region(__u32 step __attribute__((unused)), struct listing **context)
{
	struct listing *listing = *context;
	__u64 last;
	struct vm_area_struct *region = find_region(listing->address, &last);

	if (region && BPF_CORE_READ(region, vm_flags) & VM_EXEC && !list_region(listing, region))
		return 1;
	listing->address = last + 1;
	listing->is_complete = listing->address == 0;
	return listing->is_complete;
}

/*
 * Sends the list to user space, and returns whether it could. It is global, so that its use of the
 * stack does not add to look-ahead's.
 */
GLOBAL int send_code_list(__u64 space)
{
	struct mm_struct *memory = current_memory();
	struct listing *listing = bpf_map_lookup_elem(&listings, &(__u32){0});

	if (!listing || BPF_CORE_READ(memory, map_count) > MOST_WALKED_REGIONS)
		return false;

	struct task_struct *task = (void *)bpf_get_current_task();
	struct code_list *list = &listing->list;

	listing->address = 1;
	listing->executable = identify_file(BPF_CORE_READ(memory, exe_file));
	listing->is_complete = listing->has_unknown_file = false;
	list->notice.kind = NOTICE_CODE_LIST;
	list->notice.space = space;
	list->notice.code_list.count = 0;
	BPF_CORE_READ_STR_INTO(&list->notice.code_list.name, task, group_leader, comm);
	/* A gap may lie before each mapping, and after the last. */
	bpf_loop(2 * MOST_WALKED_REGIONS + 1, list_next_region, &(struct listing *){listing}, 0);

	__u64 count = list->notice.code_list.count;
	barrier_var(count);
	return listing->is_complete && count <= MAX_LISTED_REGIONS &&
	       send_record(list, sizeof(list->notice) + count * sizeof(struct code_region),
			   listing->has_unknown_file);
}
