/*
 * Finds the keys to an S3 server, and renews them before they expire. Only what the configuration
 * or the environment names is asked; docs/fleet.md has the order.
 */
#pragma once

#include "service/s3/keys.h"

struct credentials {
	char *path; /* The file that the configuration names, or NULL. */
	char *endpoint, *region;

	struct keys *keys; /* NULL until they are first needed. */
	char *source;	   /* Where the keys came from, for messages: "in FILE" or "from ...". */
	int64_t renewal_us;
};

struct credentials *credentials_new(const char *path, const char *endpoint, const char *region);

/*
 * Call it before each request. If no new keys can be had, the old ones are used until they expire.
 */
bool credentials_keep_fresh(struct credentials *credentials, const _Atomic int64_t *deadline_us,
			    GError **error);

void credentials_free(struct credentials *credentials);
