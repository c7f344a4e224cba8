/* A function of instrumented IR: its blocks, counters and call sites, and their source places. */
#pragma once

#include "base/array.h"

#define IR_NONE UINT32_MAX

struct ir_block {
	uint32_t first_edge, edge_count;
	bool has_call, returns;
	bool closes_loop, is_loop_test;
	bool is_landing_pad, is_dead_end;
	bool is_exceptional; /* Only an exception leads there. */
};

struct ir_counter {
	uint32_t number, block;
	bool is_select; /* It counts how often a select in the block is true. */
};

/* Says that a block has instructions from some place in the source. */
struct ir_use {
	uint32_t block;
	bool has_branch; /* The branch that ends the block is one of them. */
};

struct ir_place {
	const struct ir_place *scope; /* The inlined call that this place is inside, or NULL. */
	uint32_t line, column, discriminator;
	uint32_t index;
	bool has_inlined;
	GArray *uses; /* Of struct ir_use. */
};

struct ir_site {
	uint32_t number, block;
	const struct ir_place *place; /* NULL if the call has no debug location. */
	const char *callee_name;      /* NULL for an indirect call. */
	/* NULL for an indirect call, and if the map lacks the callee. */
	const struct ir_function *callee;
};

struct ir_function {
	const char *name, *source;
	uint64_t guid, hash;
	bool is_static;
	bool is_available_externally; /* It is only a copy for inlining, and is defined elsewhere.
				       */
	bool has_other_cfgs;	      /* Other source files define it too, with different blocks. */
	uint32_t counter_count;	      /* The highest number of counters among those definitions. */
	GArray *blocks, *counters, *sites;
	GArray *edges;	   /* Of uint32_t: the index of each edge's target block. */
	GPtrArray *places; /* By index. */
	GHashTable *place_set;
	GHashTable *sites_by_place; /* Maps a place to a GSList of struct ir_site. */
};

static inline struct ir_block *ir_block(const struct ir_function *function, uint32_t index)
{
	return &g_array_index(function->blocks, struct ir_block, index);
}

static inline uint32_t ir_edge_target(const struct ir_function *function, uint32_t index)
{
	return g_array_index(function->edges, uint32_t, index);
}

static inline size_t ir_site_index(const struct ir_function *function, const struct ir_site *site)
{
	return site - (const struct ir_site *)(void *)function->sites->data;
}
