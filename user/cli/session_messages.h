/* What a capture tells its user: the status line while it runs, and the summing up. */
#pragma once

#include "cli/session_options.h"

/* Those that no shell needs quoted in a file's name. */
#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-"

void print_progress(struct recording_progress progress);

/* What --root and --heap came to. */
void print_stack_summary(const struct session_options *options, const struct profile *profile);

/* Of a profile that was written to `path`. */
void print_summary(const struct profile *profile, const char *path);
