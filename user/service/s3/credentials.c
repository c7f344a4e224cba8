#include "service/s3/credentials.h"

#include <sys/stat.h>

#include "base/log.h"
#include "service/s3/aws_profile.h"
#include "service/s3/credential_process.h"
#include "service/s3/identity.h"

#define SYSTEMD_CREDENTIAL "bpfprof-s3"
#define KEY_ID_VARIABLE "AWS_ACCESS_KEY_ID"
#define SECRET_VARIABLE "AWS_SECRET_ACCESS_KEY"
#define AGENT_VARIABLE "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define RENEWAL_MARGIN_US (5 * G_TIME_SPAN_MINUTE)
#define RETRY_PAUSE_US (30 * G_TIME_SPAN_SECOND)

/* One attempt to get keys. */
struct search {
	const struct credentials *credentials;
	const _Atomic int64_t *deadline_us;
	char *source; /* NULL until one is chosen. */
};

static struct keys *or_name_source(const struct search *search, struct keys *keys, GError **error)
{
	if (!keys)
		g_prefix_error(error, "cannot get S3 credentials %s: ", search->source);
	return keys;
}

static struct keys *from_web_identity(struct search *search, const struct web_identity *identity,
				      GError **error)
{
	const struct credentials *credentials = search->credentials;
	g_autofree char *address =
		identity_sts_address(credentials->endpoint, credentials->region, error);

	search->source =
		g_strconcat("from the web identity", address ? " at " : NULL, address, NULL);
	return or_name_source(
		search,
		address ? identity_ask_sts(address, identity, search->deadline_us, error) : NULL,
		error);
}

static struct keys *from_process(struct search *search, const struct aws_profile *profile,
				 GError **error)
{
	struct stat status;

	if (stat(profile->path, &status) == 0 && (status.st_mode & S_IWOTH))
		return fail_null(error,
				 "anyone can change the credential_process in %s; run chmod o-w",
				 profile->path);
	search->source = g_strconcat("from the credential_process in ", profile->path, NULL);
	return or_name_source(search,
			      credential_process_run(profile->process, search->deadline_us, error),
			      error);
}

static struct keys *from_profile(struct search *search, const struct aws_profile *profile,
				 GError **error)
{
	const struct web_identity identity = {profile->role, profile->token_file,
					      profile->session_name};

	if (profile->key_id && profile->secret) {
		search->source = g_strconcat("in ", profile->path, NULL);
		return keys_new(profile->key_id, profile->secret, profile->token, NULL, error);
	}
	if (profile->role && profile->token_file)
		return from_web_identity(search, &identity, error);
	if (profile->process && !profile->role)
		return from_process(search, profile, error);
	if (profile->role || profile->sso)
		return fail_null(error,
				 "%s asks for single sign-on or a chain of roles; use a profile "
				 "with 'credential_process = aws configure export-credentials "
				 "--profile %s'",
				 profile->path, aws_profile_name());
	return fail_null(error,
			 "%s lacks a key; under [%s] it needs aws_access_key_id and "
			 "aws_secret_access_key, or credential_process, or role_arn and "
			 "web_identity_token_file",
			 profile->path, aws_profile_name());
}

static struct keys *from_file(struct search *search, const char *path, GError **error)
{
	if (access(path, R_OK) != 0)
		return fail_null(error,
				 "cannot read the S3 credentials in %s: %m; name their file with "
				 "'credentials' in the [upload] section of the configuration",
				 path);

	owned(aws_profile) profile = aws_profile_read(path, error);
	return profile ? from_profile(search, profile, error) : NULL;
}

static char *usual_path(const char *variable, const char *name)
{
	return g_strdup(aws_variable(variable))
		       ?: g_build_filename(g_get_home_dir(), ".aws", name, NULL);
}

static struct keys *from_variables(struct search *search, GError **error)
{
	g_autofree char *id = g_strstrip(g_strdup(aws_variable(KEY_ID_VARIABLE) ?: ""));
	g_autofree char *secret = g_strstrip(g_strdup(aws_variable(SECRET_VARIABLE) ?: ""));
	g_autofree char *token = g_strstrip(g_strdup(aws_variable("AWS_SESSION_TOKEN") ?: ""));

	if (!*id || !*secret)
		return fail_null(error, "set both " KEY_ID_VARIABLE " and " SECRET_VARIABLE
					", or neither");
	search->source = g_strdup("in " KEY_ID_VARIABLE);
	return keys_new(id, secret, token, NULL, NULL)
		       ?: fail_null(error, KEY_ID_VARIABLE
				    ", its secret or its token has a space, a "
				    "quote or another character that no key has; remove it");
}

/*
 * A file that exists but cannot be used is an error. Going on to the next source could silently use
 * another identity.
 */
static struct keys *from_environment(struct search *search, GError **error)
{
	const char *systemd = aws_variable("CREDENTIALS_DIRECTORY");
	g_autofree char *first = systemd ? g_build_filename(systemd, SYSTEMD_CREDENTIAL, NULL)
					 : usual_path("AWS_SHARED_CREDENTIALS_FILE", "credentials");
	g_autofree char *second = usual_path("AWS_CONFIG_FILE", "config");
	const struct web_identity identity = {aws_variable("AWS_ROLE_ARN"),
					      aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE"),
					      aws_variable("AWS_ROLE_SESSION_NAME")};
	const char *agent = aws_variable(AGENT_VARIABLE);

	for (const char **path = (const char *[]){first, second, NULL}; *path; path++) {
		if (*path == second &&
		    (aws_variable(KEY_ID_VARIABLE) || aws_variable(SECRET_VARIABLE)))
			return from_variables(search, error);
		if (access(*path, F_OK) != 0)
			continue;

		owned(aws_profile) profile = aws_profile_read(*path, error);
		if (!profile || !aws_profile_is_empty(profile))
			return profile ? from_profile(search, profile, error) : NULL;
	}
	if (identity.token_file && !identity.role)
		return fail_null(error, "AWS_WEB_IDENTITY_TOKEN_FILE is set; set AWS_ROLE_ARN too");
	if (identity.token_file)
		return from_web_identity(search, &identity, error);
	if (!agent)
		/*
		 * No source has keys. Reading the first file gives an error that says what it
		 * lacks.
		 */
		return from_file(search, first, error);
	search->source = g_strdup("from the pod identity at " AGENT_VARIABLE);
	return or_name_source(search, identity_ask_agent(agent, search->deadline_us, error), error);
}

struct credentials *credentials_new(const char *path, const char *endpoint, const char *region)
{
	const struct credentials credentials = {
		.path = g_strdup(path), .endpoint = g_strdup(endpoint), .region = g_strdup(region)};

	return g_memdup2(&credentials, sizeof(credentials));
}

bool credentials_keep_fresh(struct credentials *credentials, const _Atomic int64_t *deadline_us,
			    GError **error)
{
	if (g_get_real_time() < credentials->renewal_us)
		return true;

	struct search search = {credentials, deadline_us, NULL};
	g_autoptr(GError) cause = NULL;
	struct keys *keys = credentials->path ? from_file(&search, credentials->path, &cause)
					      : from_environment(&search, &cause);
	g_autofree char *source = search.source;
	int64_t now_us = g_get_real_time();

	if (keys) {
		keys_cleanup(&credentials->keys);
		g_free(credentials->source);
		credentials->keys = keys;
		credentials->source = g_steal_pointer(&source);
		credentials->renewal_us =
			keys->expiry_us - MIN(RENEWAL_MARGIN_US, (keys->expiry_us - now_us) / 2);
		return true;
	}
	if (!credentials->keys || now_us >= credentials->keys->expiry_us)
		return fail(error, "%s", cause->message);
	log_warning("%s; the old keys serve for now", cause->message);
	credentials->renewal_us = MIN(now_us + RETRY_PAUSE_US, credentials->keys->expiry_us);
	return true;
}

void credentials_free(struct credentials *credentials)
{
	keys_cleanup(&credentials->keys);
	g_free(credentials->path);
	g_free(credentials->endpoint);
	g_free(credentials->region);
	g_free(credentials->source);
	g_free(credentials);
}
