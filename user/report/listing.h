/* One function's machine code, with a figure for each block, edge and call. It needs the binary. */
#pragma once

#include "report/annotator.h"
#include "report/report.h"

/* An edge of the control-flow graph, from the instruction at `from`. */
struct listed_edge {
	uint64_t from, to;
	uint32_t to_block; /* NO_BLOCK if it leaves the function. */
	enum edge_kind kind;
	struct figure count;
	double share; /* Of all that left `from` by an edge. */
};

struct listed_call {
	uint64_t site;
	struct node *callee;
	struct figure count;
};

struct listed_instruction {
	const struct instruction *instruction;
	struct figure count; /* A block counts as its first instruction does. */
	uint64_t ns, kernel_ns;
	const struct listed_edge *edges;
	const struct listed_call *calls; /* The most first. */
	uint32_t edge_count, call_count;
};

struct listing {
	const struct report *report;
	const struct module_code *code;
	struct function_flow *counts;
	const struct cfg *cfg;
	enum quality quality; /* Of the blocks and edges. */
	uint64_t hottest;     /* The highest count of an instruction. Shares are of this. */
	struct listed_instruction *instructions; /* Indexed like those of the graph. */
	GArray *edges, *calls;			 /* What the instructions point into. */
};

/* Fails, naming the cure, if the function's file is not at hand. */
struct listing *listing_new(const struct report *report, const struct node *node, GError **error);
void listing_free(struct listing *listing);
DEFINE_OWNED(listing, listing_free)

/* With the name of the function that it calls or jumps to. To be freed; not yet printable. */
char *listing_text(const struct listing *listing, const struct instruction *instruction);

/* As debug_info_frames(), but 0 without debug info too. */
size_t listing_frames(const struct listing *listing, uint64_t address,
		      const struct source_frame **frames);

/* Sentences on what is missing from it, and why. Call it after listing_frames(). */
GPtrArray *listing_notes(const struct listing *listing);

/* The "code" of docs/report.schema.json. */
json_t *listing_json(const struct listing *listing);
