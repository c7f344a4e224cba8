/* Ways of building a binary that would give a sample profile which loads, and then misleads. */
#pragma once

#include "flow/flow.h"

/* Refuses the builds whose discriminators only llvm-profgen can read. */
bool sample_require_plain_discriminators(struct binary *binary, GError **error);

/* Always fails: the code that ran has at most a line table, with no lines of declarations. */
bool sample_refuse_bare_lines(struct binary *binary, GError **error);

/* Refuses what llvm-profgen would turn into a useless profile without a word. */
bool sample_require_fit_for_profgen(struct flow *flow, GError **error);
