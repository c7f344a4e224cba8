/* How places in S3 are written. No message repeats the text, which may hold a misplaced secret. */
#pragma once

#include "base/error.h"

#define S3_SCHEME "s3://"

struct s3_config {
	char *endpoint, *region, *credentials;
	char *upload; /* s3://BUCKET/PREFIX */
};

bool is_s3_url(const char *text);

/* The key has no slash at either end, and may be "". Either result may be NULL. */
bool s3_split_url(const char *url, char **bucket, char **key, GError **error);

bool s3_check_endpoint(const char *endpoint, GError **error);
bool s3_check_region(const char *region, GError **error);
