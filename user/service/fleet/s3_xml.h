/* The two XML documents that an S3 server sends. */
#pragma once

#include "service/fleet/s3.h"

/* A ListObjectsV2 result; NULL if it is none. */
struct s3_page *s3_parse_page(const char *xml, size_t size);

/* The code of an error, or NULL. The rest is never shown: it can repeat our credentials. */
char *s3_parse_error_code(const char *xml, size_t size);
