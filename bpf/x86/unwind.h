/* From a frame of the current thread to its caller's, with no frame pointers. */
#pragma once

#include "../cursor.h"

/* mov $15, %rax; syscall: rt_sigreturn, to which the kernel makes a signal's handler return. */
#define SIGNAL_RETURN_CODE 0x0f0000000fc0c748

/* In the struct ucontext that then lies on top of the stack. */
#define SAVED_BP 120
#define SAVED_SP 160
#define SAVED_IP 168

/* Fills in what the frame is. It is global, so that the verifier checks it only once. */
GLOBAL int cursor_examine(struct cursor *cursor)
{
	if (!cursor)
		return 0;

	union known_rule known = rule_of(cursor);
	__u64 size = known.rule.frame_words * STACK_WORD;

	cursor->rule = known.rule;
	cursor->function = cursor->at + known.function_distance;
	cursor->slot = cursor->registers.sp;
	if (known.rule.kind == FRAME_ABOVE_SP)
		cursor->slot = cursor->registers.sp + size - STACK_WORD;
	else if (known.rule.kind == FRAME_ABOVE_BP)
		cursor->slot = cursor->registers.bp + size - STACK_WORD;
	else if (known.rule.kind == FRAME_REALIGNED)
		cursor->slot = cursor_peek(cursor, cursor->registers.bp - size) - STACK_WORD;
	else if (known.rule.kind == FRAME_SAVED_SP)
		cursor->slot = cursor_peek(cursor, cursor->registers.sp + size);
	else if (cursor->registers.sp == bpf_get_current_task_btf()->mm->start_stack)
		cursor->rule.kind = FRAME_OUTERMOST; /* The loader's entry has no rule. */
	else if (cursor_peek(cursor, cursor->at + 1) == SIGNAL_RETURN_CODE)
		cursor->rule.kind = FRAME_FOR_SIGNAL;
	if (cursor->slot < cursor->registers.sp)
		cursor->rule.kind = FRAME_UNKNOWN;
	return 0;
}

/* Of an examined frame. */
static __always_inline __u64 cursor_return_address(const struct cursor *cursor)
{
	return peek(cursor->slot);
}

/* Of a function that has not yet called another, or is about to make a tail call. */
static __always_inline __u64 peek_return_address(const struct pt_regs *regs __attribute__((unused)),
						 __u64 slot)
{
	return peek(slot);
}

/* Moves to the caller of a function that was just entered, whether or not it has a rule. */
static __always_inline void cursor_return(struct cursor *cursor, __u64 slot, __u64 return_address)
{
	cursor->registers.sp = slot + STACK_WORD;
	cursor->at = return_address - 1;
}

/* Moves from an examined frame to its caller's. False if there is none to be found. */
GLOBAL int cursor_step(struct cursor *cursor)
{
	if (!cursor || cursor->rule.kind == FRAME_UNKNOWN || cursor->rule.kind == FRAME_OUTERMOST)
		return false;
	if (cursor->rule.kind == FRAME_FOR_SIGNAL) {
		cursor->at = cursor_peek(cursor, cursor->registers.sp + SAVED_IP);
		cursor->registers.bp = cursor_peek(cursor, cursor->registers.sp + SAVED_BP);
		cursor->registers.sp = cursor_peek(cursor, cursor->registers.sp + SAVED_SP);
		return cursor->at != 0;
	}

	__u64 return_address = cursor_peek(cursor, cursor->slot);
	if (cursor->rule.kind == FRAME_REALIGNED)
		cursor->registers.bp = cursor_peek(cursor, cursor->registers.bp);
	else if (cursor->rule.saved)
		cursor->registers.bp = cursor_peek(cursor, cursor->slot + STACK_WORD -
								   cursor->rule.saved * STACK_WORD);
	cursor_return(cursor, cursor->slot, return_address);
	return return_address != 0;
}
