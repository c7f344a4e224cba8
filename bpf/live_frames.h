/*
 * The calling context of each running call to a probed function, keyed by the stack pointer at its
 * entry. Records are never removed. One is read only after unwinding has found a live frame at that
 * address, and that frame's entry was the last to write it. So exceptions, longjmp and switches of
 * stack need no special handling.
 */
#pragma once

#include "common.h"

struct frame_key {
	__u64 program, slot;
};

struct call_context {
	__u64 context;
	__u64 root; /* The outermost context that --root matches, or else the outermost of all. */
	__u32 depth;
	__u32 has_chosen_root;
};

struct live_frame {
	struct call_context call;
	__u64 function; /* 0 if only code without probes has run in the frame. */
	__u64 return_address;
	__u64 inner_slot; /* Links the frames that one stack walk found without a record. */
	/*
	 * The tail jump by which the frame left its function, until a probed function is entered.
	 */
	__u64 jump, target;
	__u8 jump_flags;
	bool is_root;
	/*
	 * The call went to code without probes, so another call from the same site may reuse this
	 * record unnoticed.
	 */
	bool began_unseen;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* User space gives the shared map MAX_LIVE_FRAMES. */
	__type(key, struct frame_key);
	__type(value, struct live_frame);
} live_frames SEC(".maps");
