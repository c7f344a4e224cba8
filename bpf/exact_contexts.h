/*
 * Finds the calling context of each probe hit in an exact capture. probing.h describes the counts.
 *
 * A chain of BPF calls has 512 bytes of stack in all, and find_call_context() starts the deepest
 * chain. So functions with large locals are __noinline, to keep them out of that chain.
 */
#pragma once

#include "counting.h"
#include "live_frames.h"
#include "probing.h"
#include "stack_events.h"
#include "unwind.h"

#define MAX_WALKED_FRAMES 8192

struct entry {
	__u64 function, return_address;
	__u64 site; /* Of the call or the jump. */
	bool is_root, began_unseen;
};

/* The state of one hit. It holds no pointer, as a global function's argument may not. */
struct context_hit {
	struct cursor cursor;
	struct call_context found;
	struct entry entry;
	__u64 unrecorded_slot; /* The outermost frame that had no record, or 0. */
	__u32 half;
	bool is_counted; /* Whether the function that was hit has a probe at its entry. */
};

static __always_inline struct live_frame *frame_at(const struct context_hit *hit, __u64 slot)
{
	const struct frame_key key = {space_program(hit->cursor.space), slot};

	return bpf_map_lookup_elem(&live_frames, &key);
}

static __always_inline void record_frame(const struct context_hit *hit, __u64 slot,
					 const struct live_frame *frame)
{
	const struct frame_key key = {space_program(hit->cursor.space), slot};
	struct live_frame *old = bpf_map_lookup_elem(&live_frames, &key);

	if (old)
		*old = *frame;
	else
		bpf_map_update_elem(&live_frames, &key, frame, BPF_ANY);
}

static __always_inline bool has_jumped_to(const struct live_frame *frame, __u64 function)
{
	return frame->jump && function == (frame->jump_flags & SITE_JUMP_THROUGH_STUB
						   ? plain_address(peek(frame->target))
						   : frame->target);
}

/* Whether the record describes the call that is running now, and not an earlier one. */
static __always_inline bool is_record_of(const struct live_frame *frame, __u64 return_address,
					 __u64 function, bool is_counted)
{
	if (!frame || !frame->function || frame->return_address != return_address)
		return false;
	if (is_counted)
		return frame->function == function;
	return has_jumped_to(frame, function) || (frame->jump && !frame->began_unseen);
}

/* Moves hit->found from a caller's context to its callee's, and counts that context's entries. */
GLOBAL int descend(struct context_hit *hit, __u64 site, __u64 function, __u32 is_root,
		   __u32 entries)
{
	if (!hit)
		return 0;

	struct call_context *call = &hit->found;
	struct count_key key = {call->depth ? site : 0, call->context, hit->cursor.space,
				DETAIL_CONTEXT | function};
	if (call->depth == MAX_STACK_DEPTH) {
		key.from = 0;
		key.to = call->root;
		key.detail |= DETAIL_TOO_DEEP;
	}
	count_add(hit->half & 1, &key, entries);
	call->context = hash_key(&key);
	if (call->depth == MAX_STACK_DEPTH)
		return 0;
	if (call->depth++ == 0 || (is_root && !call->has_chosen_root))
		call->root = call->context;
	call->has_chosen_root |= is_root;
	return 0;
}

/*
 * Records the frame of a call that began before the probes were placed. complete_record() fills in
 * its context later.
 */
static __noinline void record_earlier_call(struct context_hit *hit, __u64 return_address)
{
	record_frame(hit, hit->cursor.slot,
		     &(struct live_frame){.function = hit->cursor.function,
					  .return_address = return_address,
					  .inner_slot = hit->unrecorded_slot,
					  .is_root = hit->cursor.rule.is_root});
	hit->unrecorded_slot = hit->cursor.slot;
}

/* Unwinds one frame. Returns true at a frame that has a record, or at the end of the stack. */
GLOBAL int climb(struct context_hit *hit)
{
	if (!hit)
		return true;

	struct cursor *cursor = &hit->cursor;
	cursor_examine(cursor);
	if (cursor->rule.kind == FRAME_UNKNOWN || cursor->rule.kind == FRAME_FOR_SIGNAL)
		return !cursor_step(cursor);

	__u64 return_address = cursor_return_address(cursor);
	const struct live_frame *frame = frame_at(hit, cursor->slot);
	if (is_record_of(frame, return_address, cursor->function, cursor->rule.is_counted)) {
		hit->found = frame->call;
		return true;
	}
	if (cursor->rule.is_counted)
		record_earlier_call(hit, return_address);
	if (cursor->rule.kind == FRAME_OUTERMOST)
		hit->found.context = PARENT_NONE;
	return !cursor_step(cursor);
}

struct walk {
	struct context_hit *hit;
};

static long climb_once(__u32 index __attribute__((unused)), struct walk *walk)
{
	return climb(walk->hit) != 0;
}

static long complete_record(__u32 index __attribute__((unused)), struct walk *walk)
{
	struct context_hit *hit = walk->hit;
	struct live_frame *frame = frame_at(hit, hit->unrecorded_slot);

	if (!frame)
		return 1;
	descend(hit, frame->return_address - 1, frame->function, frame->is_root, 0);
	frame->call = hit->found;
	hit->unrecorded_slot = frame->inner_slot;
	return hit->unrecorded_slot == 0;
}

/* Sets hit->found to the context of the innermost probed function, from the cursor outward. */
GLOBAL int find_call_context(struct context_hit *hit)
{
	if (!hit)
		return 0;
	hit->found = (struct call_context){.context = PARENT_UNKNOWN};
	hit->unrecorded_slot = 0;
	bpf_loop(MAX_WALKED_FRAMES, climb_once, &(struct walk){hit}, 0);
	if (hit->unrecorded_slot)
		bpf_loop(MAX_WALKED_FRAMES, complete_record, &(struct walk){hit}, 0);
	return 0;
}

enum arrival {
	ARRIVAL_BY_CALL,
	ARRIVAL_BY_JUMP,
	ARRIVAL_BY_LOOP
};

/*
 * Tells how a function was entered, and fills in hit->entry. The cursor must be at the entry, and
 * examined. After a tail jump, hit->found is the context of the function that jumped.
 */
GLOBAL int arrive(struct context_hit *hit, __u64 slot, __u64 return_address)
{
	if (!hit)
		return ARRIVAL_BY_LOOP;

	struct live_frame *left = frame_at(hit, slot);
	struct entry *entry = &hit->entry;

	*entry = (struct entry){.function = hit->cursor.function,
				.return_address = return_address,
				.is_root = hit->cursor.rule.is_root};
	entry->site = entry->return_address - 1;
	if (!left || left->return_address != entry->return_address ||
	    !has_jumped_to(left, entry->function))
		return ARRIVAL_BY_CALL;
	entry->site = left->jump;
	entry->began_unseen = left->began_unseen;
	if (!left->function)
		return ARRIVAL_BY_CALL;
	hit->found = left->call;
	left->jump = 0;
	return left->jump_flags & SITE_LOOP_JUMP && left->function == entry->function
		       ? ARRIVAL_BY_LOOP
		       : ARRIVAL_BY_JUMP;
}

static __noinline void record_entry(struct context_hit *hit, __u64 slot, __u32 entries)
{
	const struct entry *entry = &hit->entry;

	descend(hit, entry->site, entry->function, entry->is_root, entries);
	record_frame(hit, slot,
		     &(struct live_frame){.call = hit->found,
					  .function = entry->function,
					  .return_address = entry->return_address,
					  .began_unseen = entry->began_unseen});
}

static __always_inline void enter_function(struct context_hit *hit, const struct pt_regs *regs,
					   __u64 slot, __u32 entries)
{
	enum arrival arrival = arrive(hit, slot, peek_return_address(regs, slot));

	if (arrival == ARRIVAL_BY_LOOP)
		return;
	if (arrival == ARRIVAL_BY_CALL && hit->cursor.rule.kind == FRAME_OUTERMOST) {
		hit->found = (struct call_context){.context = PARENT_NONE};
	} else if (arrival == ARRIVAL_BY_CALL) {
		cursor_return(&hit->cursor, slot, hit->entry.return_address);
		find_call_context(hit);
	}
	record_entry(hit, slot, entries);
}

/*
 * Notes a tail jump in the frame's record. At such a jump, the stack pointer and the return address
 * are as they were at the function's entry.
 */
static __noinline void leave_function(const struct context_hit *hit, const struct pt_regs *regs,
				      const struct probe_site *site, __u64 observed)
{
	__u64 slot = stack_pointer(regs), here = instruction_pointer(regs);
	const struct live_frame *old = frame_at(hit, slot);
	struct live_frame frame = {.return_address = peek_return_address(regs, slot),
				   .began_unseen = true};

	if (is_record_of(old, frame.return_address, hit->entry.function, hit->is_counted))
		frame = *old;
	frame.jump = here + site->jump_distance;
	frame.jump_flags = site->flags;
	if (!(site->flags & SITE_OPERAND))
		frame.target = here + site->target_distance;
	else if (observed & ADDRESS_IN_FILE)
		frame.target = (observed & ~ADDRESS_IN_FILE) + here - site->address;
	else
		frame.target = observed;
	record_frame(hit, slot, &frame);
}

/*
 * `observed` is the `to` of the hit's count_key. Returns the context of the function that was hit,
 * or 0 if that is not known or not needed.
 */
static __always_inline __u64 follow_contexts(const struct pt_regs *regs,
					     const struct probe_site *site, __u64 observed,
					     __u64 space, __u32 half, bool is_entry_counted)
{
	struct context_hit hit = {.half = half};

	if (!cursor_start(&hit.cursor, space, regs))
		return 0;
	cursor_examine(&hit.cursor);

	hit.entry.function = hit.cursor.function;
	hit.is_counted = hit.cursor.rule.is_counted;
	if (hit.is_counted && site->flags & SITE_ENTRY)
		enter_function(&hit, regs, stack_pointer(regs) + site->stack_offset,
			       is_entry_counted);
	else if (hit.is_counted)
		find_call_context(&hit);
	if (site->flags & SITE_TAIL_JUMP && (!(site->flags & SITE_CONDITION) || observed))
		leave_function(&hit, regs, site, observed);
	return hit.found.depth ? hit.found.context : 0;
}
