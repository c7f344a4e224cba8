/* Matches machine code to the IR, by the lines, columns and inlined calls that both have. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "formats/ctxprof/ir_body.h"

/*
 * How many places in the source the executed machine code has, and how many of them the IR lacks.
 */
struct mismatch {
	uint64_t places, unmatched;
};

struct matcher {
	struct program *program;
	const struct ir_map *map;
	struct debug_info *info;
	GHashTable *code_infos;	  /* Maps a struct code to its struct code_info. */
	unsigned unsampled_depth; /* The current depth of recursion in add_unsampled_callee(). */
};

struct matcher *matcher_new(struct program *program, const struct ir_map *map,
			    struct debug_info *info);
void matcher_free(struct matcher *matcher);
DEFINE_OWNED(matcher, matcher_free)

/* Returns the IR of a function, or NULL if the map lacks it. */
const struct ir_function *matcher_function(struct matcher *matcher, const struct code *code);

/*
 * Returns a new body with the activation's counts, which it claims. The function must be in the
 * map.
 */
struct body *matcher_match(struct matcher *matcher, const struct activation *activation);

/* Covers all activations of the function that were matched so far. */
struct mismatch matcher_mismatch(struct matcher *matcher, const struct code *code);
