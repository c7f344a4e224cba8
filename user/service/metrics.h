/*
 * The daemon's metrics for Prometheus, which docs/service.md describes. Any thread may call these
 * functions.
 */
#pragma once

#include "profile/profile.h"
#include "service/config.h"

enum metric {
#define METRIC(constant, name, type, help) METRIC_##constant,
#include "service/metrics.def"
#undef METRIC
	METRIC_COUNT
};

struct metrics;

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);
DEFINE_OWNED(metrics, metrics_free)

void metrics_set(struct metrics *metrics, enum metric metric, double value);
void metrics_add(struct metrics *metrics, enum metric metric, double amount);

/* Starts new targets at zero, and forgets those that are gone. */
void metrics_configure(struct metrics *metrics, const struct config *config);

void metrics_count_window(struct metrics *metrics, const char *target,
			  const struct profile *profile);
void metrics_set_processes(struct metrics *metrics, const char *target, unsigned count);

/* Returns them in Prometheus's text format. */
char *metrics_render(struct metrics *metrics);

/* Replaces the file with one that anybody may read. */
bool metrics_write(struct metrics *metrics, const char *path, GError **error);
