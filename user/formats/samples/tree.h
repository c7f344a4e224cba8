/*
 * What a sample profile holds, for LLVM or GCC: counts by source line, with a subtree for each
 * inlined call.
 */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"

/*
 * The offset counts lines from the function's declaration, modulo 65536, and the discriminator says
 * which block of that line it is. With pseudo probes, the offset is the number of a probe.
 */
struct sample_place {
	uint32_t offset, discriminator;
};

/* A function, or one inlined copy of it. */
struct sample_function {
	struct sample_place call; /* Where it was inlined. */
	const char *name;
	/* With its inlined calls: executions times bytes, or the sum of its pseudo probes. */
	uint64_t total;
	uint64_t entries;
	uint64_t checksum; /* Only with pseudo probes. */
	GTree *lines;	   /* Of struct sample_line, by place. */
	GTree *inlined;	   /* Of struct sample_function, by place and name. */
};

struct sample_target {
	const char *name;
	uint64_t count;
};

struct sample_line {
	struct sample_place place;
	uint64_t count;
	GHashTable *targets; /* From name to struct sample_target; or NULL. */
};

struct sample_tree {
	GHashTable *functions; /* From name to struct sample_function. */
	GStringChunk *names;   /* Equal names are the same pointer. */
	bool has_pseudo_probes;
};

/* Visits the items of one of the GTrees above, in order. */
#define sample_for_each(type, item, tree)                                                          \
	for (GTreeNode *item##_node = g_tree_node_first(tree); item##_node;                        \
	     item##_node = g_tree_node_next(item##_node))                                          \
		for (const __typeof__(type) *(item) = g_tree_node_value(item##_node); (item);      \
		     (item) = NULL)

struct sample_tree *sample_tree_new(void);
void sample_tree_free(struct sample_tree *tree);
DEFINE_OWNED(sample_tree, sample_tree_free)

/* These return the item, and add it if it is missing. A name must come from the tree's `names`. */
struct sample_function *sample_tree_function(struct sample_tree *tree, const char *name);
struct sample_function *sample_function_inlined(struct sample_function *caller,
						struct sample_place call, const char *name);
struct sample_line *sample_function_line(struct sample_function *function,
					 struct sample_place place);
void sample_line_add_target(struct sample_line *line, const char *name, uint64_t count);

/* Replaces each inlined call whose counts are all below `least` by a plain line of its caller. */
void sample_tree_drop_unseen_calls(struct sample_tree *tree, uint64_t least);

/* These list the functions by falling total, and the targets by falling count. Ties go by name. */
GList *sample_tree_ranking(const struct sample_tree *tree);
GList *sample_line_ranking(const struct sample_line *line);
