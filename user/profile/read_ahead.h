/* Profiles that other threads read while the caller adds up the ones before them. */
#pragma once

#include "profile/profile.h"

struct read_ahead {
	GQueue jobs;
};

void read_ahead_done(struct read_ahead *ahead);

/* Begins to read the file, and to give it a weight. */
void read_ahead_add(struct read_ahead *ahead, const char *path, double weight);

/* Whether as many are under way as the CPUs, or a modest use of memory, allow. */
bool read_ahead_is_full(const struct read_ahead *ahead);

/* Waits for the one that was added first. There must be one. */
struct profile *read_ahead_take(struct read_ahead *ahead, GError **error);
