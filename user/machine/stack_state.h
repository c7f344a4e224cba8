/* Where the return address and the caller's frame pointer are, from one instruction to the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each is a number of bytes below the stack pointer of the entry, or negative if there is none. */
struct stack_state {
	int32_t depth;	    /* Of the stack pointer. */
	int32_t frame;	    /* Of the frame pointer. */
	int32_t saved;	    /* Of the caller's frame pointer. */
	int32_t saved_link; /* Of the return address, on a machine that passes it in a register. */
	bool has_lost_link; /* That register was overwritten without being saved. */
	bool has_no_frame;  /* The frame pointer was set to zero, which marks a first frame. */
};

#define STACK_AT_ENTRY ((struct stack_state){0, -1, -1, -1, false, false})
