/*
 * Records the targets' processes within one budget, with separate windows for each target and
 * build.
 */
#pragma once

#include "service/store_writer.h"

struct recorder;

/* It records nothing until it is configured. Windows and binaries go to `writer`. */
struct recorder *recorder_new(struct store_writer *writer, struct metrics *metrics);

/* Closes the last windows. */
void recorder_free(struct recorder *recorder);

/* Closes the open windows. On failure nothing has changed. */
bool recorder_configure(struct recorder *recorder, struct config *config, GError **error);

/* Adds the processes that have begun to match. Call it once a second. */
void recorder_scan(struct recorder *recorder);

/* Closes the windows and opens new ones, with no gap between them. */
void recorder_close_windows(struct recorder *recorder);
