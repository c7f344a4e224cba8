/* A profile seen as functions and the calls between them. It needs no binary. */
#pragma once

#include "report/calls.h"

/* All calls from one function to another. */
struct link {
	struct node *caller, *callee;
	struct figure calls;
	const struct call *sites; /* By address. */
	uint32_t site_count;
};

struct call_graph {
	const struct profile *profile;
	struct estimator *estimator;
	struct nodes nodes;
	GArray *calls, *links;		      /* By caller and then callee. */
	uint64_t ns, kernel_ns;		      /* Of all samples in user code, and in the kernel. */
	uint64_t samples;		      /* In user code. */
	double sampled_calls;		      /* How many calls all samples stand for. */
	struct link **by_callee, **by_caller; /* What nodes' callers and callees point into. */
};

/* The profile must be sorted, and outlive the graph. */
struct call_graph *call_graph_new(const struct profile *profile);
void call_graph_free(struct call_graph *graph);
DEFINE_OWNED(call_graph, call_graph_free)

/* Never NULL. */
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

/* Per second of one process's wall time. False if the entries are no count. */
bool node_entry_rate(const struct call_graph *graph, const struct node *node, double *rate);
