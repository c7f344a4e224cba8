/* Adds counters up into a contextual profile, and keeps count of what fits no tree. */
#pragma once

#include "formats/ctxprof/activation.h"
#include "formats/ctxprof/file.h"

struct forest;

/* Where a function's counters are to go. All zero is the flat profiles. */
struct slot {
	bool is_under_root; /* Then it becomes the root, if there is none yet. */
	struct ctxprof_entry *root;
	struct ctxprof_entry *caller; /* NULL, or a site of NO_SITE, makes it unhandled. */
	uint32_t site, depth;
};

/* Adds the function at the slot, and its callees by calling itself. */
typedef void activation_exporter(void *data, const struct activation *activation, struct slot slot);

struct forest *forest_new(void);
void forest_free(struct forest *forest);
DEFINE_OWNED(forest, forest_free)

/* Exports each tree, and then for the flat profiles what the trees left unclaimed. */
void forest_export(const struct activations *activations, activation_exporter *export, void *data);

/* Returns the slot for its callees, whose site is still to be set. */
struct slot forest_add(struct forest *forest, struct slot slot, uint64_t guid,
		       const uint64_t *counters, size_t count);

bool forest_has_roots(const struct forest *forest);

/* Appends the bitstream, and tells the user what is in it. */
void forest_write(struct forest *forest, GString *out);
