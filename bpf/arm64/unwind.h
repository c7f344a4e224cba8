/* From a frame of the current thread to its caller's, with or without frame pointers. */
#pragma once

#include "../cursor.h"

/* mov x8, #139; svc #0: rt_sigreturn, to which the kernel makes a signal's handler return. */
#define SIGNAL_RETURN_CODE 0xd4000001d2801168

/* In the struct rt_sigframe that then lies on top of the stack. */
#define SAVED_X29 544
#define SAVED_X30 552
#define SAVED_SP 560
#define SAVED_PC 568

#define STACK_ALIGNMENT 16

/* Where the frame pointer is saved, with the return address in the next word. */
static __always_inline __u64 saved_pair(const struct cursor *cursor)
{
	__u64 position = (cursor->rule.saved & SAVED_POSITION_MASK) * STACK_WORD;

	if (cursor->rule.kind == FRAME_ABOVE_SP)
		return cursor->slot - position - STACK_WORD;
	return cursor->slot - cursor->rule.frame_words * STACK_WORD + position - STACK_WORD;
}

/*
 * Generated code does not tell where its frame ends, and so where its caller's begins. But if the
 * caller keeps a frame pointer too, as the ABI asks, that points at its pair of saved registers.
 */
static __always_inline void locate_by_frame_pointer(struct cursor *cursor)
{
	if (cursor->rule.saved & SAVED_FRAME_POINTER)
		cursor->slot += cursor->registers.fp - saved_pair(cursor);
	else
		cursor->rule.kind = FRAME_UNKNOWN;
}

static __always_inline void locate_frame(struct cursor *cursor)
{
	struct frame_registers *registers = &cursor->registers;
	bool is_above_fp = cursor->rule.kind == FRAME_ABOVE_BP;

	cursor->slot = (is_above_fp ? registers->fp : registers->sp) +
		       cursor->rule.frame_words * STACK_WORD;
	if (!is_above_fp && !registers->sp)
		locate_by_frame_pointer(cursor);
	if (cursor->slot < registers->sp)
		cursor->rule.kind = FRAME_UNKNOWN;
	else if (cursor->rule.saved & SAVED_RETURN_ADDRESS)
		registers->link = cursor_peek(cursor, saved_pair(cursor) + STACK_WORD);
}

/* musl's entry point clears the link register and jumps on, so no rule marks the first frame. */
static __always_inline bool is_first_frame(const struct cursor *cursor)
{
	return !cursor->registers.link &&
	       cursor->slot == (bpf_get_current_task_btf()->mm->start_stack & -STACK_ALIGNMENT);
}

/*
 * Fills in what the frame is, and puts its return address into the link register. It is global, so
 * that the verifier checks it only once.
 */
GLOBAL int cursor_examine(struct cursor *cursor)
{
	if (!cursor)
		return 0;

	union known_rule known = rule_of(cursor);

	cursor->rule = known.rule;
	cursor->function = cursor->at + known.function_distance;
	cursor->slot = cursor->registers.sp;
	if (known.rule.kind == FRAME_OUTERMOST)
		/* It may have no frame. No callee's slot can equal this unaligned one. */
		cursor->slot += STACK_WORD;
	else if (known.rule.kind != FRAME_UNKNOWN)
		locate_frame(cursor);
	else if (cursor_peek(cursor, cursor->at + 1) == SIGNAL_RETURN_CODE)
		cursor->rule.kind = FRAME_FOR_SIGNAL;
	if (is_first_frame(cursor))
		cursor->rule.kind = FRAME_OUTERMOST;
	return 0;
}

/* Of an examined frame. */
static __always_inline __u64 cursor_return_address(const struct cursor *cursor)
{
	return plain_address(cursor->registers.link);
}

/* Of a function that has not yet called another, or is about to make a tail call. */
static __always_inline __u64 peek_return_address(const struct pt_regs *regs,
						 __u64 slot __attribute__((unused)))
{
	return plain_address(regs->regs[LINK_NUMBER]);
}

/* Moves from an examined frame, which needs no rule, to its caller's. */
static __always_inline void cursor_return(struct cursor *cursor, __u64 slot, __u64 return_address)
{
	if (cursor->rule.saved & SAVED_FRAME_POINTER)
		cursor->registers.fp = cursor_peek(cursor, saved_pair(cursor));
	cursor->registers.sp = slot;
	cursor->registers.link = 0;
	cursor->at = return_address - 1;
}

static __always_inline bool step_out_of_signal(struct cursor *cursor)
{
	__u64 frame = cursor->registers.sp;

	cursor->at = cursor_peek(cursor, frame + SAVED_PC);
	cursor->registers.fp = cursor_peek(cursor, frame + SAVED_X29);
	cursor->registers.link = cursor_peek(cursor, frame + SAVED_X30);
	cursor->registers.sp = cursor_peek(cursor, frame + SAVED_SP);
	return cursor->at != 0;
}

/* Moves from an examined frame to its caller's. False if there is none to be found. */
GLOBAL int cursor_step(struct cursor *cursor)
{
	if (!cursor || cursor->rule.kind == FRAME_UNKNOWN || cursor->rule.kind == FRAME_OUTERMOST)
		return false;
	if (cursor->rule.kind == FRAME_FOR_SIGNAL)
		return step_out_of_signal(cursor);

	__u64 return_address = cursor_return_address(cursor);
	bool has_size = cursor->rule.kind != FRAME_ABOVE_BP || cursor->rule.frame_words;

	cursor_return(cursor, has_size ? cursor->slot : 0, return_address);
	/* A chain of frame pointers that does not rise has gone astray, and might never end. */
	return return_address && (has_size || cursor->registers.fp > cursor->slot);
}
