/* How a machine's stack frames are turned into the rules that the BPF unwinder follows. */
#pragma once

#include <elfutils/libdw.h>

#include "machine/instruction.h"
#include "machine/stack_state.h"
#include "unwinding.h"

struct machine_frames {
	int return_address_column;	      /* As DWARF numbers registers. */
	struct frame_rule frame_pointer_rule; /* For generated code. */
	/* Before version 15, LLVM described only the bodies of arm64 functions. */
	bool tables_may_omit_epilogues;
	struct frame_rule (*rule_of_dwarf)(Dwarf_Frame *frame);
	/* For a function that has moved the stack pointer down by `depth` bytes, as Go's do. */
	struct frame_rule (*rule_of_depth)(uint64_t depth);

	/* Code without tables is traced instruction by instruction. */
	void (*step)(struct stack_state *state, const struct machine_code *code,
		     const struct instruction *instruction);
	struct frame_rule (*rule_of_state)(const struct stack_state *state);
};
