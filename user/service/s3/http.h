/* What the requests to S3 and those for its keys have in common. */
#pragma once

#include <curl/curl.h>
#include <glib.h>

/* A longer reply ends its transfer with CURLE_WRITE_ERROR. */
struct reply {
	GString *text;
	size_t limit;
};

/* Redirects are not followed, so only that address sees what is sent. */
CURL *http_new(const char *address, struct reply *reply);
