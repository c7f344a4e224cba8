/* A function's control-flow graph. Its blocks are the ones that BOLT finds, in address order. */
#pragma once

#include "binary/binary.h"
#include "binary/instruction.h"

struct block {
	uint64_t address;
	uint64_t end; /* Just after the last instruction. */
	uint32_t first_instruction, instruction_count;
	uint32_t first_edge, edge_count;
	bool is_entry; /* The first block, or one that another function jumps or calls into. */
	bool is_landing_pad;
	bool is_reached; /* From an entry or a landing pad. Other blocks may be data. */
};

enum edge_kind {
	EDGE_FALL_THROUGH,
	EDGE_TAKEN,
	EDGE_JUMP_TABLE,
};

#define NO_BLOCK UINT32_MAX

/* Calls are not edges. Jumps that leave the function, such as to its cold part, are. */
struct edge {
	uint64_t from; /* The branch, or the last instruction before a label. */
	uint64_t to;
	uint32_t from_block;
	uint32_t to_block; /* NO_BLOCK if `to` is in another function. */
	enum edge_kind kind;
};

struct cfg {
	const struct function *function;
	GArray *instructions; /* Of struct instruction. */
	GArray *blocks;	      /* Of struct block. */
	GArray *edges;	      /* Of struct edge, grouped by from_block. */
	/*
	 * NULL if these are provably all the blocks and edges. Otherwise the reason, as a phrase.
	 */
	const char *unproven;
	/*
	 * Of struct function: the owners of the jump tables that follow ours. Unless BOLT reads
	 * these functions too, it reads past the end of our tables into theirs, and sees blocks
	 * that are not there.
	 */
	GPtrArray *table_neighbours;
};

/*
 * Always returns a graph, of as much as could be decoded. The first call for a binary scans all its
 * code, to find jumps into the middle of functions.
 */
struct cfg *cfg_build(struct binary *binary, const struct function *function);
void cfg_free(struct cfg *cfg);
DEFINE_OWNED(cfg, cfg_free)

/* The index of the block that covers the address, or NO_BLOCK. */
uint32_t cfg_block_at(const struct cfg *cfg, uint64_t address);

/* The instruction that starts exactly there, or NULL. */
const struct instruction *cfg_instruction_at(const struct cfg *cfg, uint64_t address);

static inline const struct instruction *cfg_instruction(const struct cfg *cfg, uint32_t index)
{
	return &g_array_index(cfg->instructions, struct instruction, index);
}

static inline const struct block *cfg_block(const struct cfg *cfg, uint32_t index)
{
	return &g_array_index(cfg->blocks, struct block, index);
}

static inline const struct edge *cfg_edge(const struct cfg *cfg, uint32_t index)
{
	return &g_array_index(cfg->edges, struct edge, index);
}

static inline const struct instruction *cfg_last_instruction(const struct cfg *cfg,
							     const struct block *block)
{
	return cfg_instruction(cfg, block->first_instruction + block->instruction_count - 1);
}

#define for_each_edge_of(i, block)                                                                 \
	for (uint32_t i = (block)->first_edge; (i) < (block)->first_edge + (block)->edge_count;    \
	     (i)++)
