/* What the proof's tools share with the BPF build of the interpreter. Include it instead of that.
 */
#pragma once

/* The span of what the last instruction stored. */
#define LOOKAHEAD_EXTRA_STATE __u64 stored_from, stored_to;
#define LOOKAHEAD_ON_ACCESS(la, address, size, is_store) note_access(la, address, size, is_store)

#include "bpf/lookahead/state.h"

INLINE void note_access(struct lookahead *la, __u64 address, __u64 size, __u64 is_store)
{
	/* An instruction's stores are close together, or a repeated one's come in order. */
	__u64 is_first = is_store & ~smear(la->stored_to);

	la->stored_from = blend(-is_first, address, la->stored_from);
	la->stored_to = blend(-is_store, address + size, la->stored_to);
}

#include "bpf/lookahead/lookahead.h"

#define STATE_COUNT 4

enum step {
	STEP_BEGIN,
	STEP_ADVANCE,
	STEP_FINISH
};

struct request {
	struct pt_regs regs;
	__u64 thread_base;
	__u32 step, state, limit;
	int tracee;
	/* These addresses are read from the tool's own copy, as the kernel's clock pages must be.
	 */
	__u64 copied_start, copied_end, copy;
};

INLINE void take_step(struct lookahead *la, const struct request *request)
{
	if (request->step == STEP_BEGIN)
		lookahead_begin(la, &request->regs, request->thread_base);
	else if (request->step == STEP_ADVANCE)
		lookahead_advance(la, request->limit);
	else
		lookahead_finish(la);
}
