/* A profile's contexts as a forest, with their entries and time. */
#pragma once

#include "profile/profile.h"

struct context_node {
	uint64_t id;
	location_t function, site;
	struct context_node *parent, *first_child, *next_sibling;
	/* The outermost chosen root among itself and its callers; NULL if there is none. */
	const struct context_node *root;
	unsigned depth;	 /* 0 if it has no parent; always below MAX_CONTEXT_DEPTH. */
	bool is_partial; /* The outermost calls of its stack are not known. */
	uint64_t entries, samples, ns;
	uint64_t total_entries, total_ns; /* These include all that it called. */
};

struct context_tree {
	const struct profile *profile;
	struct context_node *nodes; /* Each comes after its parent. */
	size_t count;
	bool has_chosen_roots; /* Otherwise every node without a parent is a root. */
	uint64_t entries, samples, ns;
	uint64_t partial_entries, partial_samples;
	GHashTable *by_id;
};

/* One step of the hash that makes ids. */
uint64_t context_hash(uint64_t hash, uint64_t word);

/* Adds the row unless it is there, and returns its id. */
uint64_t profile_add_context(struct profile *profile, uint64_t parent, location_t site,
			     location_t function);

/*
 * The profile must be sorted, and outlive the tree. `root_globs` ends with NULL; if it is NULL
 * itself, the roots are those that the capture chose.
 */
struct context_tree *context_tree_new(const struct profile *profile, char *const *root_globs);
void context_tree_free(struct context_tree *tree);
DEFINE_OWNED(context_tree, context_tree_free)

/* NULL if the profile lacks it. */
struct context_node *context_tree_find(const struct context_tree *tree, uint64_t id);

static inline size_t context_index(const struct context_tree *tree, const struct context_node *node)
{
	return node - tree->nodes;
}

/* The caller, as far up as the node's root. */
static inline const struct context_node *context_caller(const struct context_node *node)
{
	return node == node->root ? NULL : node->parent;
}

/* Whether its site is in its parent's function, with no unseen frame between them. */
bool context_called_by_parent(const struct profile *profile, const struct context_node *node);

/* A context gives two frames if its caller had no probe. */
#define MAX_STACK_FRAMES (2 * MAX_CONTEXT_DEPTH + 1)

struct stack_frame {
	location_t at;		/* LOCATION_UNKNOWN stands for any number of frames. */
	bool is_whole_function; /* The instruction is unknown, so `at` is the function's entry. */
};

/* The calls that led to the node, innermost first and as far up as its root. Returns how many. */
size_t context_callers(const struct profile *profile, const struct context_node *node,
		       struct stack_frame frames[MAX_STACK_FRAMES - 1]);

/*
 * Describes how much of the CPU time had stacks of one kind, given the total that holds that time.
 * Returns NULL if it is all or none.
 */
char *profile_describe_coverage(const struct profile *profile, enum total part);

bool heap_site_is_exact(const struct profile *profile, const struct heap_site *site);

/* Adds the values of one row to those of another. */
void heap_site_add(struct heap_site *sum, const struct heap_site *site);

/* The demangled function there, or else "[module]" or "[unknown]". Not yet printable. */
char *profile_name_at(const struct profile *profile, location_t location);

#define context_tree_for_each(node, tree)                                                          \
	for (struct context_node * (node) = (tree)->nodes;                                         \
	     (node) != (tree)->nodes + (tree)->count; (node)++)
