/*
 * On arm64, a conditional branch cannot reach from a function's hot part to its cold part, so BOLT
 * sends it by way of a stub that holds one plain jump. BOLT's table of addresses has no entry for
 * a stub. A branch to or from one is translated wrongly, and the function's profile is then stale.
 */
#pragma once

#include "flow/flow.h"

bool bolt_may_have_stubs(const struct binary *binary);

/* Turns each branch to a stub into a stray jump to the stub's target. */
void bolt_fold_stubs(const struct flow *flow, struct function_flow *counts);
