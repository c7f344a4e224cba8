/* Records the targets' processes within one budget, apart for each target and build. */
#pragma once

#include "service/store_writer.h"

struct recorder;

/* It records nothing until it is configured. Windows and binaries go to `writer`. */
struct recorder *recorder_new(struct store_writer *writer, struct metrics *metrics);

/* Closes the last windows. */
void recorder_free(struct recorder *recorder);

/* Closes the open windows. On failure nothing has changed. */
bool recorder_configure(struct recorder *recorder, struct config *config, GError **error);

/* Takes on new processes. Meant for once a second. */
void recorder_scan(struct recorder *recorder);

/* Each next window starts at the moment that its predecessor ends. */
void recorder_close_windows(struct recorder *recorder);
