/*
 * Fills in the counts that samples and entry probes leave open. An optimizer takes a count of zero
 * for code that never runs, but samples miss most code that runs rarely. These are plausible
 * counts, not measured ones: they are for optimizers, never for people to read.
 */
#pragma once

#include "flow/flow.h"

/*
 * Which edges get a count though no sample took them. If the profile is too short to tell cold code
 * from unseen code, all do. docs/performance.md compares the ways.
 */
enum unseen_edges {
	UNSEEN_IF_NEEDED, /* To lead flow to and from what ran. This keeps a layout dense. */
	UNSEEN_IF_LIKELY, /* Also those that probably ran. This gives a compiler better odds. */
};

/* Only ever raises counts, and leaves exact ones alone. */
void function_flow_infer(const struct flow *flow, struct function_flow *counts,
			 enum unseen_edges unseen);

#define FLOORS_IN_A_RECORD 16

/*
 * The count to give a compiler for unseen code. It is well below what one record stands for, but
 * not tiny, since a compiler treats tiny counts as cold too. It is zero unless the profile is too
 * short.
 */
uint64_t flow_floor(const struct flow *flow);

/* Raises every count to that floor. Flow stays conserved, or the compiler would smooth it away. */
void function_flow_raise_to_floor(const struct flow *flow, struct function_flow *counts);
