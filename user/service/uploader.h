/* A thread that sends the store's pending windows to S3. The backlog is the store itself. */
#pragma once

#include "service/metrics.h"

struct uploader;

struct uploader *uploader_new(struct metrics *metrics);

/* Says that the store may have changed. Another configuration than before ends the back-off. */
void uploader_wake(struct uploader *uploader, struct config *config);

/* Gives the backlog a few seconds more, since the host may never return, and frees the uploader. */
void uploader_stop(struct uploader *uploader);
