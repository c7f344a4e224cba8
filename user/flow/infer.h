/*
 * Completing what samples and entry probes leave open. An optimizer takes a count of zero for code
 * that never runs, but samples miss most code that runs rarely. These are plausible counts, not
 * measured ones: they are for optimizers, never for people to read.
 */
#pragma once

#include "flow/flow.h"

/* Which edges get a count though no sample took them. docs/performance.md compares the two. */
enum unseen_edges {
	UNSEEN_IF_NEEDED, /* To lead flow to and from the code that ran. This keeps a layout dense.
			   */
	UNSEEN_IF_LIKELY, /* Also those that probably ran. This gives a compiler better odds. */
};

/* Only ever raises counts, and leaves exact ones alone. */
void function_flow_infer(const struct flow *flow, struct function_flow *counts,
			 enum unseen_edges unseen);
