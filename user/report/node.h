/* The functions of a profile, as the nodes of its call graph. */
#pragma once

#include "report/figure.h"

/* A function, a cold part or a PLT stub; or all the code of a module that has no symbol. */
struct node {
	const struct module *module; /* NULL for code in no known module. */
	const struct symbol *symbol; /* NULL for code without a symbol. */
	const struct counted_function *probed;
	const struct node *whole; /* What a cold part was split from, if that has counted edges. */
	uint64_t samples, ns;	  /* In its own code. */
	uint64_t kernel_samples, kernel_ns; /* In the kernel, which its own code entered. */
	double user_share, kernel_share;    /* The two as shares of one whole; see call_graph.h. */
	uint64_t branch_weight; /* Of the sampled branches, calls and returns that it took. */
	bool has_counted_runs;
	struct figure entries, external_entries;
	struct link **callers, **callees; /* The most calls first. */
	uint32_t caller_count, callee_count;
	char *name; /* Use node_name(). */
};

struct nodes {
	const struct profile *profile;
	GArray *all;	  /* By module and then address. */
	uint32_t *firsts; /* Where each module's nodes start, by its number. */
};

/* Makes one for each symbol of a sorted profile. The call graph fills in their figures. */
void nodes_init(struct nodes *nodes, const struct profile *profile);
void nodes_done(struct nodes *nodes);

/* Never NULL. */
struct node *nodes_at(const struct nodes *nodes, location_t location);

/* Demangled, but not yet printable. */
const char *node_name(struct node *node);
const char *node_module_name(const struct node *node);
const char *module_name(const struct module *module);
bool module_is_generated(const struct module *module);
location_t node_location(const struct node *node);

static inline bool node_has_flag(const struct node *node, enum symbol_flags flags)
{
	return node->symbol && (node->symbol->flags & flags);
}

/* Whether anything shows that it ran. */
bool node_ran(const struct node *node);
bool node_has_exact_edges(const struct node *node);

/* Why its entries or edges were not counted, or "". */
const char *node_note(const struct node *node);
