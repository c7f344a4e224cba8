/* What BPF programs send through the stack buffer, in the order that it happened. */
#pragma once

#include "fixed_types.h"

#define STACK_BUFFER_SIZE (16 << 20)

/* One less than MAX_CONTEXT_DEPTH, which also counts a level for unknown callers. */
#define MAX_STACK_DEPTH 1023

/* If a trace makes more loads and stores, only the last ones are reported, with more weight. */
#define MAX_TRACE_ACCESSES 2048

enum stack_event_kind {
	EVENT_TIME,
	EVENT_ALLOCATION,
	EVENT_FREE,
	EVENT_ACCESSES,
};

/*
 * Addresses follow this header: one for each frame, innermost first, or those that a trace
 * accessed.
 */
struct stack_event {
	__u8 kind;
	__u8 is_complete; /* The last frame is the outermost. */
	__u16 address_count;
	__u32 cpu;
	__u64 space;
	__u64 time_ns;
	__u64 block, size;
	/*
	 * For EVENT_TIME, the CPU time that the sample stands for. For EVENT_ACCESSES, the weight
	 * of each access, in the same unit as a branch record's.
	 */
	__u64 weight;
};

struct access_list {
	struct stack_event event;
	__u64 addresses[MAX_TRACE_ACCESSES];
};

/* Lost events are counted in two slots: 0 for samples of time, and 1 for the heap. */
#define STACK_LOSS_KINDS 2
