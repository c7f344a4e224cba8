/* Estimates from stack samples how much of a count belongs to one calling context. */
#pragma once

#include "formats/ctxprof/code.h"

/* Of the `all` samples that fell in some code, `own` were in the context. */
struct sample_split {
	double own, all;
};

/*
 * Returns the context's share of the executions of `part`, which is one block of a function or one
 * target of a call. That is `share`, its share of the executions of `whole`, unless the samples
 * clearly show that the part differs.
 */
double context_share_estimate(double share, struct sample_split whole, struct sample_split part);

/*
 * Does the same for all blocks of a function, and conserves flow. The context makes `share` of the
 * calls. The arrays are indexed like the instructions, with a block's samples under its first one.
 * `counts` is left as it is if no block differs.
 */
void context_share_fit_blocks(struct flow *flow, const struct code *code, double share,
			      const double *own, const double *all, double *counts);
