/*
 * A function and its cold parts as a flow network, in which what enters a node leaves it. Each
 * straight segment of code is two nodes and an arc through it. One more node stands for everything
 * outside; a call has an arc to it, since the call may never return, or may return twice.
 */
#pragma once

#include "binary/cfg.h"

#define OUTSIDE 0

struct arc {
	uint32_t from, to;
	uint64_t target; /* The address that it leads to; 0 if it is no transfer in the code. */
	bool is_edge;	 /* Of the control-flow graph. */
	bool is_taken;
	bool is_measured;
	int64_t count;
};

/* Its first arc runs through it, and the others leave it. */
struct segment {
	const struct instruction *first, *last;
	uint32_t first_arc, arc_count;
	bool starts_block, is_cold;
};

struct network {
	GPtrArray *graphs; /* Of struct cfg, one for each part. */
	GArray *segments;
	GArray *arcs;
};

/* Takes over `graphs`. None may be `unproven`. */
struct network *network_new(struct binary *binary, GPtrArray *graphs);
void network_free(struct network *network);
DEFINE_OWNED(network, network_free)

static inline uint32_t network_nodes(const struct network *network)
{
	return 1 + 2 * network->segments->len;
}

/* The segment that a node other than OUTSIDE belongs to. */
static inline uint32_t segment_of_node(uint32_t node)
{
	return (node - 1) / 2;
}

static inline struct arc *segment_arcs(const struct network *network, const struct segment *segment)
{
	return &g_array_index(network->arcs, struct arc, segment->first_arc);
}

/*
 * Works out the arcs that are not measured, which must form no cycle. `surplus` has, for each node,
 * the flow that began there minus the flow that ended there. Returns false if the counts contradict
 * each other by more than `tolerance`. With a tolerance, the results are lower bounds.
 */
bool network_solve(struct network *network, const int64_t *surplus, int64_t tolerance);
