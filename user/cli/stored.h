/* Windows in the daemon's store or in S3, as a command line chooses them. */
#pragma once

#include "base/dates.h"
#include "service/bucket.h"
#include "service/config.h"

struct stored_options {
	char *unit, *build_id, *since, *until, *store, *config;
	struct period within; /* Narrows --since and --until; an end of 0 does not. */
};

/* Entries for a command's array of GOptionEntry. */
/* clang-format off */
#define STORED_OPTIONS(options)                                                                    \
	{"unit", 0, 0, G_OPTION_ARG_FILENAME, &(options)->unit,                                    \
	 "Take the daemon's windows of this unit or target", "GLOB"},                              \
	{"build-id", 0, 0, G_OPTION_ARG_FILENAME, &(options)->build_id,                            \
	 "Take its windows of the build whose id starts so", "ID"},                                \
	{"since", 0, 0, G_OPTION_ARG_FILENAME, &(options)->since,                                  \
	 "Take its windows that ended since then, as in 24h, monday or 2026-03-01", "WHEN"},       \
	{"until", 0, 0, G_OPTION_ARG_FILENAME, &(options)->until,                                  \
	 "Take those that had ended by then; a day counts to its end", "WHEN"},                    \
	{"store", 0, 0, G_OPTION_ARG_FILENAME, &(options)->store,                                  \
	 "Where its store is (default: as configured)", "FOLDER"},                                 \
	{"config", 0, 0, G_OPTION_ARG_FILENAME, &(options)->config,                                \
	 "The configuration that names the store and the S3 server", "FILE"}
/* clang-format on */

void stored_options_done(struct stored_options *options);

/* Whether any option that selects windows is set. */
bool stored_options_select(const struct stored_options *options);

/* The configuration, with --store applied. */
struct config *stored_config(const struct stored_options *options, GError **error);

struct stored {
	char *place;	    /* The store's path, or the s3:// URL. */
	GPtrArray *windows; /* The chosen ones, sorted. */
	int lock;
	struct bucket *bucket; /* NULL for a store. */
	GPtrArray *others;     /* Keys of profiles in the bucket that are no windows. */
};

/* Lists the windows at an s3:// URL or, if that is NULL, in the store. */
struct stored *stored_open(const struct stored_options *options, const char *url, GError **error);

/* The keys of at most `most` of a bucket's profiles, or of all for 0. `stored` still owns them. */
GPtrArray *stored_sample(struct stored *stored, unsigned most);

void stored_free(struct stored *stored);
DEFINE_OWNED(stored, stored_free)
