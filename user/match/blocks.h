/* Which block of a function's new build is which of its old one. */
#pragma once

#include "binary/cfg.h"
#include "match/functions.h"

struct block_match {
	uint32_t *partners[AGES];
	/* By old block: how much of its code is in its partner, from 0 to 1. */
	double *kept;
	bool is_unchanged; /* The two graphs, and all their instructions, are the same. */
};

struct block_match *block_match_new(const struct function_match *functions, const struct cfg *old,
				    const struct cfg *new);
void block_match_free(struct block_match *match);
DEFINE_OWNED(block_match, block_match_free)
