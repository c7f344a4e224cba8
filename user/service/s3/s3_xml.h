/* The XML documents that S3 and STS servers send. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"

struct s3_page {
	GPtrArray *keys;
	GArray *sizes;	  /* Of uint64_t, one for each key. */
	char *next_token; /* NULL on the last page. */
};

void s3_page_free(struct s3_page *page);
DEFINE_OWNED(s3_page, s3_page_free)

/* A ListObjectsV2 result; NULL if it is none. */
struct s3_page *s3_parse_page(const char *xml, size_t size);

/* The text of the first element at "PARENT/NAME", or NULL. */
char *s3_parse_text(const char *xml, size_t size, const char *path);

/* The code of an error, or NULL. The rest is never shown: it can repeat our credentials. */
char *s3_parse_error_code(const char *xml, size_t size);
