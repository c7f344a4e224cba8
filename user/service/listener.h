/* Serves the metrics over HTTP on a loopback address, from a thread of its own. */
#pragma once

#include "service/metrics.h"

struct listener;

struct listener *listener_new(const char *address, struct metrics *metrics, GError **error);
void listener_free(struct listener *listener);
DEFINE_OWNED(listener, listener_free)
