/*
 * A thread that sends the store's pending windows to S3. It has no queue: marker files in the store
 * say what is pending.
 */
#pragma once

#include "service/metrics.h"

struct uploader;

struct uploader *uploader_new(struct metrics *metrics);

/* Tells it that the store may have changed. A new configuration also ends the back-off. */
void uploader_wake(struct uploader *uploader, struct config *config);

/*
 * Goes on uploading for a few seconds, since the host may be shutting down for good, and frees the
 * uploader.
 */
void uploader_stop(struct uploader *uploader);
