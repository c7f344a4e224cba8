/*
 * The windows that each series lacks, for its next one to record. A file of the store holds them
 * together with the open ones, so that the next daemon knows what a killed one took along. A series
 * is named by its window_folder().
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

struct missing;

struct missing *missing_open(const char *store);

void missing_add(struct missing *missing, const char *series, uint64_t windows);

/* Returns how many the series lacks, and forgets them. */
uint64_t missing_take(struct missing *missing, const char *series);

/* `open` has the series that have a window open. Writes only if something has changed. */
bool missing_save(struct missing *missing, const GPtrArray *open, GError **error);

void missing_free(struct missing *missing);
DEFINE_OWNED(missing, missing_free)
