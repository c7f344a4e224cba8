/*
 * The thread that writes and tidies the store. A slow disk must not hold up the main loop, which
 * enforces the budget. Windows that cannot be written wait in memory for the next batch.
 */
#pragma once

#include "service/metrics.h"

struct keeper;

/* Windows that ended together. An empty batch still tidies, and puts its configuration in force. */
struct batch;

struct batch *batch_new(struct config *config);

/* Takes over `profile`. */
void batch_add_window(struct batch *batch, const char *unit, const char *build_id,
		      struct profile *profile);

/* Duplicates `fd`. */
void batch_add_binary(struct batch *batch, const struct module *module, int fd);

struct keeper *keeper_new(struct metrics *metrics);

/* Takes over `batch`. */
void keeper_submit(struct keeper *keeper, struct batch *batch);

/* Writes what it was given, and frees the keeper. Fails if some of that could not be written. */
bool keeper_stop(struct keeper *keeper, GError **error);
