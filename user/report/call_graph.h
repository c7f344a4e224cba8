/* A profile seen as functions and the calls between them. It needs no binary. */
#pragma once

#include "report/calls.h"

/* All calls from one function to another. */
struct link {
	struct node *caller, *callee;
	struct figure calls;
	const struct call *sites; /* Sorted by address. */
	uint32_t site_count;
};

struct call_graph {
	const struct profile *profile;
	struct estimator *estimator;
	struct nodes nodes;
	GArray *calls, *links; /* Sorted by caller and then callee. */
	/* The sampled time in user code, and in the kernel. */
	uint64_t ns, kernel_ns;
	uint64_t samples;     /* The samples in user code. */
	double sampled_calls; /* How many calls all samples stand for. */
	/* The nodes' lists of callers and callees are slices of these. */
	struct link **by_callee, **by_caller;
};

/* The profile must be sorted, and outlive the graph. */
struct call_graph *call_graph_new(const struct profile *profile);
void call_graph_free(struct call_graph *graph);
DEFINE_OWNED(call_graph, call_graph_free)

/* Never returns NULL: code without a symbol has a node too. */
static inline struct node *call_graph_node_at(const struct call_graph *graph, location_t location)
{
	return nodes_at(&graph->nodes, location);
}

/*
 * Sampled nanoseconds as shares of all CPU time, or of user time where the kernel's is unknown.
 * Merged captures that did not measure the kernel are taken to be like those that did.
 */
double call_graph_user_share(const struct call_graph *graph, uint64_t ns);
double call_graph_kernel_share(const struct call_graph *graph, uint64_t kernel_ns);

/* Whether samples can give counts at all. */
static inline bool call_graph_is_scaled(const struct call_graph *graph)
{
	return rates_are_measured(estimator_rates(graph->estimator));
}

struct figure call_figure(const struct call_graph *graph, const struct call *call);

/*
 * Gives the entries for each second of one process's wall time. Returns false if the function has
 * only a share and no count.
 */
bool node_entry_rate(const struct call_graph *graph, const struct node *node, double *rate);
