/* The keys to an S3 server. They come from a file and nowhere else, and no message shows them. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

/* As with AWS's own tools, an empty environment variable counts as unset. */
static inline const char *aws_variable(const char *name)
{
	const char *value = g_getenv(name);

	return value && *value ? value : NULL;
}

struct credentials {
	char *path;
	char *key_id, *secret;
	char *token; /* NULL unless the keys are temporary. */
};

/*
 * Reads a file in the form of ~/.aws/credentials. Without a path, it is the systemd credential
 * "bpfprof-s3", or else AWS_SHARED_CREDENTIALS_FILE, or else ~/.aws/credentials.
 */
struct credentials *credentials_read(const char *path, GError **error);
bool credentials_appear_in(const struct credentials *credentials, const char *text);
void credentials_free(struct credentials *credentials);
DEFINE_OWNED(credentials, credentials_free)
