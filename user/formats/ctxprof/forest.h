/*
 * Adds counters up into the trees of a contextual profile, and into flat profiles where they fit no
 * tree.
 */
#pragma once

#include "formats/ctxprof/activation.h"
#include "formats/ctxprof/file.h"

struct forest;

/* Says where in the file a function's counters go. A zeroed one stands for the flat profiles. */
struct slot {
	bool is_under_root; /* If `root` is still NULL, the function becomes the root. */
	struct ctxprof_entry *root;
	/* If this is NULL, or `site` is NO_SITE, the function goes to the root's Unhandled list. */
	struct ctxprof_entry *caller;
	uint32_t site, depth;
};

/* Adds the activation's function at the slot, and then its callees by recursion. */
typedef void activation_exporter(void *data, const struct activation *activation, struct slot slot);

struct forest *forest_new(void);
void forest_free(struct forest *forest);
DEFINE_OWNED(forest, forest_free)

/* Exports each tree. The counts that no tree has claimed then become flat profiles. */
void forest_export(const struct activations *activations, activation_exporter *export, void *data);

/* Returns the slot for the function's callees. The caller must set its `site`. */
struct slot forest_add(struct forest *forest, struct slot slot, uint64_t guid,
		       const uint64_t *counters, size_t count);

bool forest_has_roots(const struct forest *forest);

/* Appends the bitstream, and tells the user what is in it. */
void forest_write(struct forest *forest, GString *out);
