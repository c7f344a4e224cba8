#include "service/s3/aws_profile.h"

#include <string.h>

#include "base/ini_file.h"
#include "service/s3/keys.h"

/* In ~/.aws/config, the name of a section starts with this. */
#define PROFILE_PREFIX "profile "

static const struct setting {
	const char *key;
	size_t offset;
	bool is_key;
} settings[] = {
	{"aws_access_key_id", offsetof(struct aws_profile, key_id), true},
	{"aws_secret_access_key", offsetof(struct aws_profile, secret), true},
	{"aws_session_token", offsetof(struct aws_profile, token), true},
	{"credential_process", offsetof(struct aws_profile, process), false},
	{"role_arn", offsetof(struct aws_profile, role), false},
	{"web_identity_token_file", offsetof(struct aws_profile, token_file), false},
	{"role_session_name", offsetof(struct aws_profile, session_name), false},
	{"sso_account_id", offsetof(struct aws_profile, sso), false},
};

static char **field_of(struct aws_profile *profile, const struct setting *setting)
{
	return (char **)((char *)profile + setting->offset);
}

const char *aws_profile_name(void)
{
	return aws_variable("AWS_PROFILE") ?: "default";
}

static bool is_chosen(const char *section)
{
	if (g_ascii_strncasecmp(section, PROFILE_PREFIX, strlen(PROFILE_PREFIX)) == 0)
		section += strlen(PROFILE_PREFIX);
	return !*section ||
	       g_ascii_strcasecmp(section + strspn(section, " "), aws_profile_name()) == 0;
}

static bool visit(void *data, unsigned line G_GNUC_UNUSED, const char *section, const char *key,
		  const char *value, GError **error)
{
	if (!key || !*value || !is_chosen(section))
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
		char **field = field_of(data, &settings[i]);

		if (g_ascii_strcasecmp(key, settings[i].key) != 0)
			continue;
		if (settings[i].is_key && !is_key_text(value))
			return fail(error, "the value has a space, a quote or another character "
					   "that no key has; remove it");
		g_free(*field);
		*field = g_strdup(value);
	}
	return true;
}

struct aws_profile *aws_profile_read(const char *path, GError **error)
{
	owned(aws_profile) profile = g_new0(struct aws_profile, 1);

	profile->path = g_strdup(path);
	return ini_file_read(path, visit, profile, error) ? g_steal_pointer(&profile) : NULL;
}

bool aws_profile_is_empty(const struct aws_profile *profile)
{
	return !profile->key_id && !profile->secret && !profile->process && !profile->role &&
	       !profile->token_file && !profile->sso;
}

void aws_profile_free(struct aws_profile *profile)
{
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		g_free(*field_of(profile, &settings[i]));
	g_free(profile->path);
	g_free(profile);
}
