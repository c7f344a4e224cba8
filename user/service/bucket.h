/* Windows in S3, under the paths that they have in a store. */
#pragma once

#include "service/s3/s3.h"
#include "service/window_file.h"

struct bucket {
	struct s3 *s3;
	char *prefix; /* With no slash at its end. */
};

/* `url` is s3://BUCKET/PREFIX. Nothing is sent yet. */
struct bucket *bucket_open(const struct s3_config *config, const char *url, GError **error);
void bucket_free(struct bucket *bucket);
DEFINE_OWNED(bucket, bucket_free)

/*
 * The same for every attempt, so that a repeated upload replaces itself. A hash of the content
 * keeps hosts apart, whatever they are called.
 */
char *bucket_key(const struct bucket *bucket, const struct window_file *window, GBytes *content);

/*
 * The selected windows, sorted. Pages that can hold none are not fetched. If nothing narrows the
 * selection, `others` gets the keys of the profiles that are not named like windows.
 */
GPtrArray *bucket_windows(struct bucket *bucket, const struct selection *selection,
			  GPtrArray *others, GError **error);
