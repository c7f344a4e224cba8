/* What a probe in an allocator observes. One instruction can be both an entry and an exit. */
#pragma once

#include "probe_site.h"

#define MAX_ALLOCATOR_SITES 4096
#define MAX_SAMPLED_BLOCKS (1 << 20)

/* The registers that hold an allocator's arguments, or OPERAND_NO_REGISTER. */
struct allocator_arguments {
	__u8 freed;
	__u8 size, count;
	__u8 result_pointer; /* For posix_memalign, which stores the block's address there. */
};

struct allocator_site {
	__u64 address;
	/*
	 * Where the return value is, if no branch is left before the return. The index is whether
	 * this conditional jump is taken.
	 */
	struct probe_operand results[2];
	bool has_result[2];
	bool is_conditional, is_entry;
	struct allocator_arguments arguments;
	__u32 condition;
	__u32 hidden_code; /* As in struct probe. */
	__u32 cost_ns;
};

struct block_key {
	__u64 program, address;
};

enum burst_phase {
	BURST_OVER,
	BURST_SAMPLING,
	BURST_WATCHING, /* No new blocks are sampled, but frees are still seen. */
};

/* A stretch of time in which allocators have probes. Without a budget there is just one. */
struct heap_burst {
	__u32 number;
	__u32 phase;
	__u64 tail_ns; /* BURST_WATCHING begins when the circuit breaker has this much left. */
};

struct allocator_statistics {
	__u64 hits, cost_ns;
};
