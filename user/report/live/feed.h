/*
 * Frames on their way to stdout, written from the main loop as the reader takes them. A capture
 * must never wait for a slow reader, or it could not take out a probe that has turned hot.
 */
#pragma once

#include "base/error.h"

struct feed;

/* Sets `*is_over` once stdout takes no more. */
struct feed *feed_new(bool *is_over);
void feed_free(struct feed *feed);

/* Queues a frame. It replaces any queued frame that the reader has not begun to take. */
void feed_send(struct feed *feed, const char *frame);

/* Waits until all is written. A reader that has left is no error. */
bool feed_finish(struct feed *feed, GError **error);
