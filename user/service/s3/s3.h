/* One bucket of an S3-compatible server, addressed by path. */
#pragma once

#include "service/s3/location.h"
#include "service/s3/s3_xml.h"

struct s3;

/*
 * Sends nothing yet. What `config` leaves unset comes from AWS_ENDPOINT_URL and AWS_REGION. No
 * server is ever assumed.
 */
struct s3 *s3_open(const struct s3_config *config, const char *bucket, GError **error);
void s3_free(struct s3 *s3);
DEFINE_OWNED(s3, s3_free)

/* Temporary keys are renewed before they expire. Others are read once, at the first request. */
bool s3_has_temporary_keys(const struct s3 *s3);

/* Makes one attempt, until a monotonic time that another thread may bring forward. */
bool s3_put(struct s3 *s3, const char *key, GBytes *content, const _Atomic int64_t *deadline_us,
	    GError **error);

/* One page of the keys that start with `prefix`. At most one of `token` and `after` is set. */
struct s3_page *s3_list(struct s3 *s3, const char *prefix, const char *token, const char *after,
			GError **error);

/*
 * Receives an object's `content`, or else takes over `cause`, which says that the object is too
 * large. Returning false ends the fetching.
 */
typedef bool s3_receiver(void *data, const char *url, GBytes *content, GError *cause,
			 GError **error);

/* Fetches several objects at a time, in any order. One that is not served is an error. */
bool s3_fetch(struct s3 *s3, const GPtrArray *keys, s3_receiver *receive, void *data,
	      GError **error);
