/*
 * Counts the windows that each series has lost, so that its next window can record the gap. The
 * store's file `missing` holds these counts and also the open windows, so that after a crash the
 * next daemon knows what was lost. A series is named by its window_folder().
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

struct missing;

struct missing *missing_open(const char *store);

void missing_add(struct missing *missing, const char *series, uint64_t windows);

/* Returns how many windows the series has lost, and resets that count. */
uint64_t missing_take(struct missing *missing, const char *series);

/* `open` has the series that have a window open. Writes only if something has changed. */
bool missing_save(struct missing *missing, const GPtrArray *open, GError **error);

void missing_free(struct missing *missing);
DEFINE_OWNED(missing, missing_free)
