/*
 * A program as the compiler sees it when it applies a contextual profile, read from the text of its
 * instrumented IR: each function's blocks, counters and call sites, and their places in the source.
 */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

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

/* A block that has instructions from some place. */
struct ir_use {
	uint32_t block;
	bool has_branch; /* The one that ends the block is among them. */
};

struct ir_place {
	const struct ir_place *scope; /* The call that was inlined to bring it here, or NULL. */
	uint32_t line, column, discriminator;
	uint32_t index;
	bool has_inlined;
	GArray *uses; /* Of struct ir_use. */
};

struct ir_site {
	uint32_t number, block;
	const struct ir_place *place;	  /* NULL if it has none. */
	const char *callee_name;	  /* NULL for an indirect call. */
	const struct ir_function *callee; /* NULL too if it is not in the map. */
};

struct ir_function {
	const char *name, *source;
	uint64_t guid, hash;
	bool is_static;
	bool is_borrowed;	/* A copy for inlining, of a function defined elsewhere. */
	bool has_other_shapes;	/* Other sources define it too, with other blocks. */
	uint32_t counter_count; /* The most of any of them. */
	GArray *blocks, *counters, *sites;
	GArray *edges;	   /* Of uint32_t: the blocks that they lead to. */
	GPtrArray *places; /* By index. */
	GHashTable *place_set;
	GHashTable *sites_by_place; /* To a GSList of struct ir_site. */
};

struct ir_map;

/* Reads each .ll file in the directory and below it. */
struct ir_map *ir_map_open(const char *directory, GError **error);
void ir_map_free(struct ir_map *map);
DEFINE_OWNED(ir_map, ir_map_free)

/* For tests. The text is changed. A message names only the fault. */
struct ir_map *ir_map_of_text(char *text, GError **error);

/* What a name means in the source file, whose path need not be spelled alike. NULL if unknown. */
const struct ir_function *ir_map_find(const struct ir_map *map, const char *name,
				      const char *source);

/* Whether all calls of a function were inlined, which left it no counters of its own. */
bool ir_map_only_inlines(const struct ir_map *map, const char *name);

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
