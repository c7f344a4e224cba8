/* --container, --pod, --namespace and --label, which narrow one another. */
#pragma once

#include "cli/session_options.h"
#include "target/containers/filter.h"

/* Of struct container_filter: one for each combination of repeated flags, or none without any. */
GArray *container_choices(const struct session_options *options, GError **error);

/*
 * For the message about a choice that matches nothing: its flags as they were typed, and advice on
 * what to try.
 */
char *container_choice_words(const struct container_filter *choice);
const char *container_choice_cure(const struct container_filter *choice);
