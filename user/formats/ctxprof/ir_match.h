/* Lays machine code over the IR, by the lines, columns and inlined calls that both have. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "formats/ctxprof/ir_body.h"

/* Of the places in machine code that ran: how many there were, and how many the IR lacks. */
struct misfit {
	uint64_t places, unmatched;
};

struct matcher {
	struct program *program;
	const struct ir_map *map;
	struct debug_info *info;
	GHashTable *outlines; /* By struct code. */
	unsigned guesses;     /* How many calls without a context are being folded in. */
};

struct matcher *matcher_new(struct program *program, const struct ir_map *map,
			    struct debug_info *info);
void matcher_free(struct matcher *matcher);
DEFINE_OWNED(matcher, matcher_free)

/* NULL if the map lacks it. */
const struct ir_function *matcher_function(struct matcher *matcher, const struct code *code);

/* Claims the activation's counts. Its function must be in the map. */
struct body *matcher_match(struct matcher *matcher, const struct activation *activation);

/* Over all that was matched so far. */
struct misfit matcher_misfit(struct matcher *matcher, const struct code *code);
