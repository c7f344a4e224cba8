/* Refuses the builds whose sample profile a compiler would accept, and be misled by. */
#pragma once

#include "flow/flow.h"

/* Refuses the builds whose discriminators only llvm-profgen can read. */
bool sample_require_plain_discriminators(struct binary *binary, GError **error);

/*
 * Always fails. It is for debug info that has a line table, but does not say on which line each
 * function is declared.
 */
bool sample_refuse_line_tables_only(struct binary *binary, GError **error);

/* Refuses a binary from which llvm-profgen would silently make a useless profile. */
bool sample_require_fit_for_profgen(struct flow *flow, GError **error);
