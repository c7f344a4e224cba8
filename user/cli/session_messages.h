/* What a capture tells its user: the status line while it runs, and the summary at its end. */
#pragma once

#include "cli/session_options.h"

/* The characters that need no quoting in a shell. */
#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-"

void print_progress(struct recording_progress progress);

/* Warns if --root or --heap found nothing, and prints what the allocator's probes cost. */
void print_stack_summary(const struct session_options *options, const struct profile *profile);

/* Prints the summary of a profile that was written to `path`. */
void print_summary(const struct profile *profile, const char *path);
