#include "estimate/range_sums.h"

/* A binary tree: node N has the children 2N and 2N + 1, and what it holds belongs to both. */
struct range_sums {
	size_t places;
	struct sampled *nodes; /* The second half are the places. */
};

struct range_sums *range_sums_new(size_t places)
{
	struct range_sums *sums = g_new(struct range_sums, 1);

	*sums = (struct range_sums){places, g_new0(struct sampled, 2 * places + 1)};
	return sums;
}

void range_sums_free(struct range_sums *sums)
{
	g_free(sums->nodes);
	g_free(sums);
}

void range_sums_add(struct range_sums *sums, size_t first, size_t end, const struct sampled *part)
{
	for (first += sums->places, end += sums->places; first < end; first /= 2, end /= 2) {
		if (first % 2)
			sampled_add(&sums->nodes[first++], part);
		if (end % 2)
			sampled_add(&sums->nodes[--end], part);
	}
}

const struct sampled *range_sums_totals(struct range_sums *sums)
{
	struct sampled *nodes = sums->nodes;

	for (size_t i = 1; i < sums->places; i++) {
		if (nodes[i].records == 0 && nodes[i].weight == 0)
			continue;
		sampled_add(&nodes[2 * i], &nodes[i]);
		sampled_add(&nodes[2 * i + 1], &nodes[i]);
		nodes[i] = (struct sampled){0};
	}
	return nodes + sums->places;
}
