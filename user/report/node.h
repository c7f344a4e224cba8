/* The functions of a profile, as the nodes of its call graph. */
#pragma once

#include "report/figure.h"

/* A function, a cold part or a PLT stub; or all the code of a module that has no symbol. */
struct node {
	const struct module *module; /* NULL for code in no known module. */
	const struct symbol *symbol; /* NULL for code without a symbol. */
	const struct counted_function *probed;
	/* For a cold part, the function that it was split from, if that has exact edges. */
	const struct node *whole;
	uint64_t samples, ns;		    /* The samples and the time in its own code. */
	uint64_t kernel_samples, kernel_ns; /* Those in its system calls and page faults. */
	/* Both times as shares, of the whole that call_graph.h describes. */
	double user_share, kernel_share;
	uint64_t branch_weight; /* The total weight of its sampled branches, calls and returns. */
	bool has_counted_runs;
	struct figure entries, external_entries;
	struct link **callers, **callees; /* Sorted with the most calls first. */
	uint32_t caller_count, callee_count;
	char *name; /* Filled in on demand by node_name(). */
};

struct nodes {
	const struct profile *profile;
	GArray *all;	  /* By module and then address. */
	uint32_t *firsts; /* Where each module's nodes start, by its number. */
};

/* Makes one for each symbol of a sorted profile. The call graph fills in their figures. */
void nodes_init(struct nodes *nodes, const struct profile *profile);
void nodes_done(struct nodes *nodes);

/* Never returns NULL: code without a symbol has a node too. */
struct node *nodes_at(const struct nodes *nodes, location_t location);

/* The demangled name. It may hold control characters, so make it printable before showing it. */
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
