/* From a body's tallies to a count for each of its blocks, such that flow is conserved. */
#pragma once

#include "formats/ctxprof/ir_body.h"

/* Comes first. It covers the inlined bodies too. */
void body_weigh(struct body *body);

/* To be freed. `entries` may be COUNT_UNKNOWN. `is_exact` says that no count is from samples. */
uint64_t *body_fit(const struct body *body, double entries, bool is_exact);

/* The one body that all calls of the site run through, or NULL. */
struct body *body_sole_inlined(const struct body *body, const struct ir_site *site);
