/*
 * The thread that writes and tidies the store. A slow disk must not hold up the main loop, which
 * enforces the budget. Windows that cannot be written wait in memory for the next batch.
 */
#pragma once

#include "service/metrics.h"
#include "target/image.h"

struct store_writer;

/* Windows that ended together. An empty batch still tidies, and puts its configuration in force. */
struct batch;

struct batch *batch_new(struct config *config);

/* Takes over `profile`. `last_run` is when its last process ended, in seconds since 1970. */
void batch_add_window(struct batch *batch, const char *unit, const char *build_id,
		      struct profile *profile, int64_t last_run);

/* Every batch names all the windows that stay open, which a crash would lose. */
void batch_add_open_window(struct batch *batch, const char *unit, const char *build_id);

/* The batch keeps the file open. */
void batch_add_binary(struct batch *batch, const struct image *image, bool is_main);

struct store_writer *store_writer_new(struct metrics *metrics);

/* Takes over `batch`. */
void store_writer_submit(struct store_writer *writer, struct batch *batch);

/* Writes what it was given, and frees the writer. Fails if some of that could not be written. */
bool store_writer_stop(struct store_writer *writer, GError **error);
