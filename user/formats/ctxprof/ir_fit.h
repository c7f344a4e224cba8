/* Turns the tallies of a body into a count for each IR block, such that flow is conserved. */
#pragma once

#include "formats/ctxprof/ir_body.h"

/* Call this before body_fit(). It handles the inlined bodies too. */
void body_collect_evidence(struct body *body);

/*
 * Returns the count of each block, to be freed. `entries` may be COUNT_UNKNOWN. `is_exact` says
 * that no count comes from samples.
 */
uint64_t *body_fit(const struct body *body, double entries, bool is_exact);

/* Returns the inlined body if it accounts for every execution of the call site, and else NULL. */
struct body *body_sole_inlined(const struct body *body, const struct ir_site *site);
