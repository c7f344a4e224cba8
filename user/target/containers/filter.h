/* Names containers as their users do. docs/containers.md gives the meaning of each part. */
#pragma once

#include "base/error.h"
#include "target/containers/container.h"

/* A container matches if it fits each part that is set. */
struct container_filter {
	char *container, *pod, *namespace; /* Globs. */
	char *labels;			   /* A selector, as kubectl takes it. */
};

bool filter_is_set(const struct container_filter *filter);
bool filter_matches(const struct container_filter *filter, const struct container *container);
bool filter_equal(const struct container_filter *a, const struct container_filter *b);
struct container_filter filter_copy(const struct container_filter *filter);
void filter_clear(struct container_filter *filter);

/* Fails unless the text is a valid selector. An invalid one would match nothing. */
bool filter_check_labels(const char *selector, GError **error);
