/* One taken branch, as both sources of branch records describe it. */
#pragma once

#include "fixed_types.h"

/* Stored in profiles: add at the end only. */
enum branch_kind {
	BRANCH_NONE,	/* The run ended without a branch, because the trace did. */
	BRANCH_UNKNOWN, /* Hardware that does not say. */
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_INDIRECT_JUMP,
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
};

/* The code ran straight from `start` up to and including the instruction at `from`, then `to`. */
struct branch_record {
	__u64 start; /* 0 if not known. */
	__u64 from;
	__u64 to; /* 0 for BRANCH_NONE. */
	__u32 kind;
	__u32 mispredicted;
};
