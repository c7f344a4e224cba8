#include "estimate/overlay.h"

/* A binary tree: node N has the children 2N and 2N + 1, and what it holds belongs to both. */
struct overlay {
	size_t places;
	struct sampled *nodes; /* The second half are the places. */
};

struct overlay *overlay_new(size_t places)
{
	struct overlay *overlay = g_new(struct overlay, 1);

	*overlay = (struct overlay){places, g_new0(struct sampled, 2 * places + 1)};
	return overlay;
}

void overlay_free(struct overlay *overlay)
{
	g_free(overlay->nodes);
	g_free(overlay);
}

void overlay_add(struct overlay *overlay, size_t first, size_t end, const struct sampled *part)
{
	for (first += overlay->places, end += overlay->places; first < end; first /= 2, end /= 2) {
		if (first % 2)
			sampled_add(&overlay->nodes[first++], part);
		if (end % 2)
			sampled_add(&overlay->nodes[--end], part);
	}
}

const struct sampled *overlay_sums(struct overlay *overlay)
{
	struct sampled *nodes = overlay->nodes;

	for (size_t i = 1; i < overlay->places; i++) {
		if (nodes[i].records == 0 && nodes[i].weight == 0)
			continue;
		sampled_add(&nodes[2 * i], &nodes[i]);
		sampled_add(&nodes[2 * i + 1], &nodes[i]);
		nodes[i] = (struct sampled){0};
	}
	return nodes + overlay->places;
}
