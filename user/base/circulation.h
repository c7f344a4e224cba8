/*
 * A minimum-cost circulation: the flow in a graph that best agrees with what was observed on its
 * arcs. It is conserved at every node, and minimizes the weighted distances to the observations.
 * Like a median, it ignores a few wild ones, and where they can all be met it meets them exactly.
 */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"

#define UNBOUNDED UINT64_MAX

/* Each unit of flow below `low` or above `high` costs `weight`. */
struct observation {
	uint64_t low, high;
	int64_t weight;
};

struct circulation;

struct circulation *circulation_new(uint32_t node_count);
void circulation_free(struct circulation *circulation);
DEFINE_OWNED(circulation, circulation_free)

/* Arcs are numbered from 0. */
uint32_t circulation_add_arc(struct circulation *circulation, uint32_t from, uint32_t to);

void circulation_observe(struct circulation *circulation, uint32_t arc,
			 struct observation observation);
void circulation_forget(struct circulation *circulation, uint32_t arc);

/* Returns whether every observation was met. May be called again after they have changed. */
bool circulation_solve(struct circulation *circulation);
uint64_t circulation_flow(const struct circulation *circulation, uint32_t arc);
