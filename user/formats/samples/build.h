/* From the counts of instructions to those of source lines. */
#pragma once

#include "flow/flow.h"
#include "formats/samples/tree.h"

enum sample_dialect {
	SAMPLES_FOR_LLVM,
	SAMPLES_FOR_GCC, /* No discriminators, and names end at their first dot. */
};

/* Refuses a flow without blocks, and a binary whose debug info would mislead the compiler. */
struct sample_tree *sample_tree_build(struct flow *flow, enum sample_dialect dialect,
				      GError **error);
