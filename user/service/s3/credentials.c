#include "service/s3/credentials.h"

#include <string.h>

#include "base/ini_file.h"

#define SYSTEMD_CREDENTIAL "bpfprof-s3"

static char *default_path(void)
{
	const char *systemd = g_getenv("CREDENTIALS_DIRECTORY");
	const char *shared = aws_variable("AWS_SHARED_CREDENTIALS_FILE");

	if (systemd)
		return g_build_filename(systemd, SYSTEMD_CREDENTIAL, NULL);
	return shared ? g_strdup(shared)
		      : g_build_filename(g_get_home_dir(), ".aws", "credentials", NULL);
}

static const char *profile_name(void)
{
	return aws_variable("AWS_PROFILE") ?: "default";
}

static char **field_named(struct credentials *credentials, const char *key)
{
	if (g_ascii_strcasecmp(key, "aws_access_key_id") == 0)
		return &credentials->key_id;
	if (g_ascii_strcasecmp(key, "aws_secret_access_key") == 0)
		return &credentials->secret;
	return g_ascii_strcasecmp(key, "aws_session_token") == 0 ? &credentials->token : NULL;
}

static bool visit(void *data, unsigned line G_GNUC_UNUSED, const char *section, const char *key,
		  const char *value, GError **error)
{
	char **field = key ? field_named(data, key) : NULL;

	if (!field || !*value || (*section && g_ascii_strcasecmp(section, profile_name()) != 0))
		return true;
	/* The values go into headers. */
	for (const char *at = value; *at; at++) {
		if (!g_ascii_isgraph(*at) || *at == '"')
			return fail(error, "the value has a space, a quote or another character "
					   "that no key has; remove it");
	}
	g_free(*field);
	*field = g_strdup(value);
	return true;
}

struct credentials *credentials_read(const char *path, GError **error)
{
	owned(credentials) credentials = g_new0(struct credentials, 1);

	credentials->path = path ? g_strdup(path) : default_path();
	if (access(credentials->path, R_OK) != 0)
		return fail_null(error,
				 "cannot read the S3 credentials in %s: %m; name their file with "
				 "'credentials' in the [upload] section of the configuration",
				 credentials->path);
	if (!ini_file_read(credentials->path, visit, credentials, error))
		return NULL;
	if (!credentials->key_id || !credentials->secret)
		return fail_null(error,
				 "%s lacks a key; it needs aws_access_key_id and "
				 "aws_secret_access_key under [%s]",
				 credentials->path, profile_name());
	return g_steal_pointer(&credentials);
}

bool credentials_appear_in(const struct credentials *credentials, const char *text)
{
	return strstr(text, credentials->key_id) || strstr(text, credentials->secret) ||
	       (credentials->token && strstr(text, credentials->token));
}

void credentials_free(struct credentials *credentials)
{
	g_free(credentials->path);
	g_free(credentials->key_id);
	g_free(credentials->secret);
	g_free(credentials->token);
	g_free(credentials);
}
