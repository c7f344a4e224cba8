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
 * The object's key. It is the same in every attempt, so a repeated upload replaces itself. It
 * includes a hash of the content, so that windows of different hosts never share a key.
 */
char *bucket_key(const struct bucket *bucket, const struct window_file *window, GBytes *content);

/*
 * Returns the selected windows, sorted, and skips the pages of the listing that can hold none. If
 * the selection is empty, `others` gets the keys of the profiles that are not named like windows.
 */
GPtrArray *bucket_windows(struct bucket *bucket, const struct selection *selection,
			  GPtrArray *others, GError **error);
