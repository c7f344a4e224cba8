/* What BPF programs send through the stack buffer, in the order that it happened. */
#pragma once

#include "fixed_types.h"

#define STACK_BUFFER_SIZE (16 << 20)

/* One less than MAX_CONTEXT_DEPTH, which also counts the level for callers that are unknown. */
#define MAX_STACK_DEPTH 1023

/* A trace that makes more loads and stores reports the last ones, and they weigh more. */
#define MAX_TRACE_ACCESSES 2048

enum stack_event_kind {
	EVENT_TIME,
	EVENT_ALLOCATION,
	EVENT_FREE,
	EVENT_ACCESSES,
};

/* Addresses follow it: one in each frame, innermost first, or those that a trace accessed. */
struct stack_event {
	__u8 kind;
	__u8 is_complete; /* The last frame is the outermost. */
	__u16 address_count;
	__u32 cpu;
	__u64 space;
	__u64 time_ns;
	__u64 block, size;
	/* A sample stands for this much CPU time, and each access weighs as a branch record does.
	 */
	__u64 weight;
};

struct access_list {
	struct stack_event event;
	__u64 addresses[MAX_TRACE_ACCESSES];
};

/* The events that did not fit, indexed by whether they were about the heap. */
#define STACK_LOSS_KINDS 2
