/*
 * A position in the stack of the current thread, and the tables that give the rule for its frame.
 * Each machine's unwind.h follows those rules from a frame to its caller's.
 */
#pragma once

#include "readable.h"
#include "registers.h"
#include "tracked.h"
#include "unwinding.h"

union known_rule {
	struct {
		struct frame_rule rule;
		__s32 function_distance;
	};
	__u64 bits;
};

/*
 * A cache entry, written with no lock. `check` is the key's hash XOR `bits`, so an entry that two
 * CPUs wrote at once reads as a miss.
 */
struct cached_rule {
	__u64 check, bits;
};

/* The sizes are placeholders. User space sizes these maps in unwinder.bpf.c, and shares them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct unwind_page_key);
	__type(value, struct unwind_page);
} unwind_pages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct code_layout);
} code_layouts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cached_rule);
} cached_rules SEC(".maps");

struct cursor {
	__u64 space, version; /* Both are copied from the process's code_layout. */
	__u64 at;	      /* An address inside the instruction that the frame is running. */
	struct frame_registers registers;
	/* cursor_examine() fills in the fields below. */
	__u64 slot; /* The stack pointer as the function was entered, which identifies the frame. */
	__u64 function;
	struct frame_rule rule;
	struct address_range readable;
};

/* Reads a word of the target's memory; 0 if it cannot be read. */
static __always_inline __u64 peek(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/*
 * The same for an address that unwinding worked out. A wrong one could point at a device, where a
 * read has side effects, so it is checked first.
 */
static __always_inline __u64 cursor_peek(struct cursor *cursor, __u64 address)
{
	return may_read_word(&cursor->readable, address) ? peek(address) : 0;
}

/*
 * Returns `step` if start <= address, else 0. It has no branch, so the verifier has only one path
 * to follow through a binary search.
 */
static __always_inline __u64 step_if_reached(__u64 step, __u64 start, __u64 address)
{
	__u64 is_reached = start - address - 1;

	barrier_var(is_reached);
	is_reached >>= 63;
	barrier_var(is_reached);
	return step * is_reached;
}

static __always_inline const struct unwind_page *page_of(const struct code_range *range, __u32 page)
{
	return bpf_map_lookup_elem(&unwind_pages, &(struct unwind_page_key){range->table, page});
}

static __always_inline const struct unwind_row *find_row(const struct code_range *range,
							 __u64 address)
{
	const struct unwind_page *page;
	__u64 number = 0, index = 0;

	for (__u32 step = MAX_UNWIND_PAGES / 2; step > 0; step /= 2) {
		__u64 stride = step_if_reached(step, number + step, range->last_page);

		if (!(page = page_of(range, number + stride)))
			return NULL;
		number += step_if_reached(stride, page->rows[0].address, address);
	}
	if (!(page = page_of(range, number)))
		return NULL;
	for (__u32 step = ROWS_PER_PAGE / 2; step > 0; step /= 2)
		index += step_if_reached(step, page->rows[index + step].address, address);
	return &page->rows[index];
}

/* Returns a union known_rule. It is global, so that the verifier goes through it only once. */
GLOBAL __u64 look_up_rule(__u64 program, __u64 address)
{
	const struct code_layout *layout = bpf_map_lookup_elem(&code_layouts, &program);
	__u64 index = 0;

	if (!layout)
		return 0;
	for (__u32 step = MAX_CODE_RANGES / 2; step > 0; step /= 2)
		index += step_if_reached(step, layout->ranges[index + step].start, address);

	const struct code_range *range = &layout->ranges[index];
	union known_rule known = {.bits = 0};
	if (address < range->start || address >= range->end)
		return 0;
	if (range->table == TABLE_OF_GENERATED_CODE) {
		known.rule = (struct frame_rule)RULE_OF_GENERATED_CODE;
		return known.bits;
	}

	const struct unwind_row *row = find_row(range, address - range->base);
	if (row) {
		known.rule = row->rule;
		known.function_distance = row->function - (address - range->base);
	}
	return known.bits;
}

static __always_inline union known_rule rule_of(const struct cursor *cursor)
{
	__u64 hash = mix_bits(mix_bits(cursor->at) ^ cursor->version);
	__u32 index = hash % CACHED_RULES;
	struct cached_rule *cached = bpf_map_lookup_elem(&cached_rules, &index);
	union known_rule known = {.bits = cached ? READ_ONCE(cached->bits) : 0};

	if (cached && (READ_ONCE(cached->check) ^ known.bits) != hash) {
		known.bits = look_up_rule(space_program(cursor->space), cursor->at);
		*cached = (struct cached_rule){hash ^ known.bits, known.bits};
	}
	return known;
}

/* Returns false until user space has sent the process's code layout. */
static __always_inline bool cursor_start(struct cursor *cursor, __u64 space,
					 const struct pt_regs *regs)
{
	__u64 program = space_program(space);
	const struct code_layout *layout = bpf_map_lookup_elem(&code_layouts, &program);

	*cursor = (struct cursor){.at = instruction_pointer(regs),
				  .registers = frame_registers(regs)};
	if (!layout)
		return false;
	cursor->space = layout->space;
	cursor->version = layout->version;
	return true;
}
