/* What a probe in an allocator is to observe. One instruction can be a way in and a way out. */
#pragma once

#include "probe_site.h"

#define MAX_ALLOCATOR_SITES 4096
#define MAX_SAMPLED_BLOCKS (1 << 20)

/* The registers that hold an allocator's arguments, or OPERAND_NO_REGISTER. */
struct allocator_arguments {
	__u8 freed;
	__u8 size, count;
	__u8 result_pointer; /* As for posix_memalign, which returns a status. */
};

struct allocator_site {
	__u64 address;
	/* What the function will return with no more branches, by whether this jump is taken. */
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
	BURST_WATCHING, /* For the end of the blocks that were sampled. */
};

/* A stretch of time in which allocators have probes. Without a budget there is just one. */
struct heap_burst {
	__u32 number;
	__u32 phase;
	__u64 tail_ns; /* Watching begins when the fuse has this much left. */
};

struct allocator_statistics {
	__u64 hits, cost_ns;
};
