/*
 * A file that appears whole or not at all. Open it before the work, so that a bad path is found
 * early; whatever was at the path stays untouched until output_commit() succeeds.
 */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"
#include "base/error.h"

struct output;

enum output_kind {
	OUTPUT_EXPORT,
	OUTPUT_PROFILE,
	OUTPUT_PROGRAM,
};

/*
 * "-" is standard output. Pipes and devices other than disks are written in place, but not through
 * another user's link. An existing program or profile may only be replaced by a file of the same
 * kind, since anything else is probably a mistyped path.
 */
struct output *output_open(const char *path, enum output_kind kind, GError **error);

/*
 * Writes, syncs and renames. A file that it replaces passes on its owner and mode. A path ending in
 * .zst gets the bytes compressed.
 */
bool output_commit(struct output *output, const void *data, size_t size, GError **error);

/* The same, for bytes that are compressed already. */
bool output_commit_raw(struct output *output, const void *data, size_t size, GError **error);

/*
 * The two steps of output_commit_raw(), for files that belong together: stage them all, and then
 * publish each. Freeing an output that was only staged leaves the old file as it was.
 */
bool output_stage(struct output *output, const void *data, size_t size, GError **error);
bool output_publish(struct output *output, GError **error);

/* Whether it is written in place, and so only once. */
bool output_is_stream(const struct output *output);

bool output_is_terminal(const struct output *output);

void output_free(struct output *output);
DEFINE_OWNED(output, output_free)
