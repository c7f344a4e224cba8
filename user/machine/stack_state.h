/* Where the return address and the caller's frame pointer are, from one instruction to the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each is a number of bytes below the return address, or negative if there is none to give. */
struct stack_state {
	int32_t depth;	   /* Of the stack pointer. */
	int32_t frame;	   /* Of the frame pointer. */
	int32_t saved;	   /* Of the caller's frame pointer. */
	bool has_no_frame; /* It was set to zero, which by the ABI marks a stack's first frame. */
};

#define STACK_AT_ENTRY ((struct stack_state){0, -1, -1, false})
