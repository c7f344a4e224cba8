/* The sum of a running capture's latest windows. */
#pragma once

#include "profile/profile.h"

struct recent;

/* It forgets what is older than `span_ns`, in steps of an eighth of that or of one window. */
struct recent *recent_new(uint64_t span_ns);
void recent_free(struct recent *recent);

/* Takes over the window. */
void recent_add(struct recent *recent, struct profile *window);
void recent_clear(struct recent *recent);

/* A new, sorted profile. */
struct profile *recent_sum(const struct recent *recent);
