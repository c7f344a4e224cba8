/*
 * The thread that writes the store and applies its limits. It is a thread so that a slow disk does
 * not hold up the main loop, which enforces the budget. What it cannot write waits in memory, and
 * is tried again with the next batch.
 */
#pragma once

#include "service/batch.h"
#include "service/metrics.h"

struct store_writer;

struct store_writer *store_writer_new(struct metrics *metrics);

/* Takes over `batch`. */
void store_writer_submit(struct store_writer *writer, struct batch *batch);

/* Writes what it was given, and frees the writer. Fails if some of that could not be written. */
bool store_writer_stop(struct store_writer *writer, GError **error);
