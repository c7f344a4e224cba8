/* Estimating from stack samples how much of a count belongs to one calling context. */
#pragma once

#include "formats/ctxprof/code.h"

/*
 * Of the `all` samples in some code, `own` fell in the context. Returns the context's share of the
 * executions of that code, which is `expected` unless the samples rule that out.
 */
double context_share_estimate(double expected, double own, double all);

/*
 * Does the same for each block of a function, and conserves flow. The context makes `share` of the
 * calls. The arrays are indexed like the instructions, with a block's samples under its first
 * instruction. `counts` is left as it is if no block's samples rule out that share.
 */
void context_share_fit_blocks(struct flow *flow, const struct code *code, double share,
			      const double *own, const double *all, double *counts);
