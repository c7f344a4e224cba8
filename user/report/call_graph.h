/* A profile seen as functions and the calls between them. It needs no binary. */
#pragma once

#include "report/figure.h"

/* A function, a cold part or a PLT stub; or all the code of a module that has no symbol. */
struct node {
	const struct module *module; /* NULL for code in no known module. */
	const struct symbol *symbol; /* NULL for code without a symbol. */
	const struct counted_function *probed;
	const struct node *whole; /* What a cold part was split from, if that has counted edges. */
	uint64_t samples, ns;
	uint64_t branch_weight; /* Of the sampled branches, calls and returns that it took. */
	bool has_counted_runs;
	struct figure entries, external_entries;
	struct link **callers, **callees; /* The most calls first. */
	uint32_t caller_count, callee_count;
	char *name; /* Use node_name(). */
};

/* The calls and tail calls from one instruction to one function. */
struct call {
	struct node *caller, *callee;
	uint64_t site; /* 0 if it is not known. */
	bool is_indirect;
	bool is_entry; /* It lands on the callee's first byte. */
	struct tally tally;
};

/* All calls from one function to another. */
struct link {
	struct node *caller, *callee;
	struct figure calls;
	const struct call *sites; /* By address. */
	uint32_t site_count;
};

struct call_graph {
	const struct profile *profile;
	GArray *nodes;			      /* By module and then address. */
	GArray *calls, *links;		      /* By caller and then callee. */
	uint64_t ns, call_weight;	      /* Of all samples, and of all sampled calls. */
	uint32_t *first_nodes;		      /* By module number. */
	struct link **by_callee, **by_caller; /* What nodes' callers and callees point into. */
};

/* The profile must be sorted, and outlive the graph. */
struct call_graph *call_graph_new(const struct profile *profile);
void call_graph_free(struct call_graph *graph);
DEFINE_OWNED(call_graph, call_graph_free)

/* Never NULL. */
struct node *call_graph_node_at(const struct call_graph *graph, location_t location);

struct figure call_figure(const struct call_graph *graph, const struct call *call);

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

/* Per second of one process's wall time. False if the entries are no count. */
bool node_entry_rate(const struct call_graph *graph, const struct node *node, double *rate);
