/* The profiles that a command line names, as files, folders, S3 or the store, read into one. */
#pragma once

#include "cli/stored.h"
#include "profile/profile.h"

/* Declare as `g_auto(input_options) inputs = {0};`. */
typedef struct input_options {
	GStrv weighted; /* Each "WEIGHT,PATH". */
	gboolean keep_going;
	int sample; /* The most profiles to take from each place in S3, or 0. */
	struct stored_options stored;
	/* A file to skip in folders, so that a merge does not read its own earlier output. */
	const char *output;
	bool prefers_one_build; /* Of a unit's stored builds, take only the current one. */
} input_options;

void input_options_done(input_options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(input_options, input_options_done)

/* Entries for a command's array of GOptionEntry. */
/* clang-format off */
#define INPUT_OPTIONS(options)                                                                     \
	{"weighted", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(options)->weighted,                      \
	 "Also read PATH, and count it WEIGHT times", "WEIGHT,PATH"},                              \
	{"keep-going", 'k', 0, G_OPTION_ARG_NONE, &(options)->keep_going,                          \
	 "Name and skip the profiles that cannot be read", NULL},                                  \
	{"sample", 0, 0, G_OPTION_ARG_INT, &(options)->sample,                                     \
	 "Of the profiles at an s3://BUCKET/PREFIX, take only N, spread over time", "N"},          \
	STORED_OPTIONS(&(options)->stored)
/* clang-format on */

/* The words with which another command would read the same profiles. */
GStrv inputs_as_words(char *const *paths, const input_options *options);

/*
 * Merges the files, and every *.bpfprof below the folders, holding a few of them at a time. Without
 * paths, the options may choose from the store. `paths` ends with NULL; `options` may be NULL. The
 * result is sorted. To find no profile is an error.
 */
struct profile *inputs_read(char *const *paths, const input_options *options, GError **error);
