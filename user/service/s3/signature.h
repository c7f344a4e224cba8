/* AWS's Signature Version 4 for S3. libcurl has one too, but its rules change between releases. */
#pragma once

#include <curl/curl.h>

#include "service/s3/keys.h"

struct unsigned_request {
	const char *method;
	char *address; /* Escaped once, with the parameters of its query in order. */
	char *body_sha256;
	char *body_md5; /* In Base64. NULL without a body. */
};

/* All the headers to send it with, at that time. */
struct curl_slist *signature_headers(const struct unsigned_request *request, const char *region,
				     const struct keys *keys, GDateTime *utc);
