#include "service/s3/location.h"

#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."

bool is_s3_url(const char *text)
{
	return g_ascii_strncasecmp(text, S3_SCHEME, strlen(S3_SCHEME)) == 0;
}

bool s3_split_url(const char *url, char **bucket, char **key, GError **error)
{
	const char *name = is_s3_url(url) ? url + strlen(S3_SCHEME) : "";
	size_t length = strspn(name, NAME_CHARACTERS);

	if (!g_ascii_isalnum(*name) || (name[length] && name[length] != '/'))
		return fail_usage(error, "that is no place in S3; write s3://BUCKET/PREFIX");

	const char *path = name + length + strspn(name + length, "/");
	size_t path_length = strlen(path);

	while (path_length && path[path_length - 1] == '/')
		path_length--;
	if (bucket)
		*bucket = g_strndup(name, length);
	if (key)
		*key = g_strndup(path, path_length);
	return true;
}

bool s3_check_endpoint(const char *endpoint, GError **error)
{
	g_autoptr(GUri) uri = g_uri_parse(endpoint, G_URI_FLAGS_NONE, NULL);
	const char *scheme = uri ? g_uri_get_scheme(uri) : "";

	if ((strcmp(scheme, "https") != 0 && strcmp(scheme, "http") != 0) ||
	    !*(g_uri_get_host(uri) ?: "") || strpbrk(endpoint, "@?# "))
		return fail(error, "the endpoint is not a server's address; write it like "
				   "https://s3.eu-west-1.amazonaws.com, with no user or password");
	return true;
}

bool s3_check_region(const char *region, GError **error)
{
	return (*region && !region[strspn(region, NAME_CHARACTERS)]) ||
	       fail(error, "the region is not a plain name; write it like eu-west-1");
}
