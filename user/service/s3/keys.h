/* The keys to an S3 server, wherever they came from. No message shows them. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

#define KEYS_NEVER_EXPIRE INT64_MAX

/* The most that a token's file, or an answer with keys, may hold. */
#define KEYS_SIZE_LIMIT (1 << 20)

/* As with AWS's own tools, an empty environment variable counts as unset. */
static inline const char *aws_variable(const char *name)
{
	const char *value = g_getenv(name);

	return value && *value ? value : NULL;
}

struct keys {
	char *id, *secret;
	char *token;	   /* NULL unless the keys are temporary. */
	int64_t expiry_us; /* By the wall clock. */
};

/* Whether `text` may go into a header. */
bool is_key_text(const char *text);

/* Any text may be NULL; the id and the secret must not be. `expiry` is in ISO 8601. */
struct keys *keys_new(const char *id, const char *secret, const char *token, const char *expiry,
		      GError **error);

enum keys_json {
	KEYS_OF_PROCESS,
	KEYS_OF_AGENT,
};

struct keys *keys_from_json(const GString *text, enum keys_json kind, GError **error);

bool keys_appear_in(const struct keys *keys, const char *text);
void keys_free(struct keys *keys);
DEFINE_OWNED(keys, keys_free)
