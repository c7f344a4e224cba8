/* bpfprof.conf. docs/service.md describes each key. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "service/s3/location.h"
#include "target/containers/filter.h"

#define DEFAULT_CONFIG_PATH "/etc/bpfprof/bpfprof.conf"
#define DEFAULT_STORE_PATH "/var/lib/bpfprof"
#define MAX_TARGETS 256

/* A process belongs to a target if it matches each pattern that is set. */
struct target_config {
	char *name;
	char *unit, *cgroup, *executable;
	struct container_filter containers;
	bool probes;
	char *module; /* Which files get probes; NULL for the executable. */
	unsigned line;
};

struct retention {
	uint64_t hourly_after_ns, daily_after_ns, max_age_ns;
	uint64_t max_bytes;
};

/* The binaries that are in use get half of the store at most, so that windows have room too. */
static inline uint64_t retention_room_for_binaries(const struct retention *retention)
{
	return retention->max_bytes / 2;
}

/*
 * Strings that the file does not set are NULL. A configuration never changes once it is read, so
 * threads may share it.
 */
struct config {
	uint64_t window_ns;
	double overhead;
	char *store;
	struct retention retention;
	char *metrics_file, *metrics_listen;
	struct s3_config s3;
	GPtrArray *targets; /* Of struct target_config, in the file's order. */
};

struct config *config_read(const char *path, GError **error);

/* For commands that only read the store. If `path` is NULL, the default file need not exist. */
struct config *config_read_optional(const char *path, GError **error);

struct config *config_ref(struct config *config);
void config_unref(struct config *config);
DEFINE_OWNED(config, config_unref)

/*
 * The name under which the target's windows are stored: its unit, or else its own name. Windows of
 * containers are stored by workload instead.
 */
const char *target_label(const struct target_config *target);

bool target_equal(const struct target_config *a, const struct target_config *b);

/* Adds ".service" where systemctl would. */
char *unit_full_name(const char *name);
