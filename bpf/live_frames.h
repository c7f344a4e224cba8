/*
 * The context of each running call to a probed function, by the stack pointer at its entry.
 * Nothing says when a call ends, and nothing has to: a record is read only once unwinding has shown
 * a live frame there, and that frame's entry was the last to write it. So exceptions, longjmp and
 * switches of stack need no care.
 */
#pragma once

#include "common.h"

struct frame_key {
	__u64 program, slot;
};

struct lineage {
	__u64 context;
	__u64 root; /* The outermost that --root chose, or else the outermost. */
	__u32 depth;
	__u32 has_chosen_root;
};

struct live_frame {
	struct lineage lineage;
	__u64 function; /* 0 if only code without probes has run in the frame. */
	__u64 return_address;
	__u64 inner_slot; /* Chains the frames that one walk found without a record. */
	/* The jump by which it has left its function, unless a probed function has taken over. */
	__u64 jump, target;
	__u8 jump_flags;
	bool is_root;
	/* The call went to code without probes, so the next one from that site may pass unseen. */
	bool began_unseen;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* Its lender's is MAX_LIVE_FRAMES. */
	__type(key, struct frame_key);
	__type(value, struct live_frame);
} live_frames SEC(".maps");
