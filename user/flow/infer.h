/*
 * Completing what samples and entry probes leave open. An optimizer takes a count of zero for code
 * that never runs, but samples miss most code that runs rarely. These are plausible counts, not
 * measured ones: they are for optimizers, never for people to read.
 */
#pragma once

#include "flow/flow.h"

/* Only ever raises counts, and leaves exact ones alone. */
void function_flow_infer(const struct flow *flow, struct function_flow *counts);
