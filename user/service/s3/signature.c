#include "service/s3/signature.h"

#include <string.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define SHA256_SIZE 32

/* As in a Host header, which leaves out the scheme's own port. */
static char *authority_of(const char *address)
{
	g_autofree char *scheme = NULL, *name = NULL;
	GString *text = g_string_new(NULL);
	int port = 0;

	g_uri_split_network(address, G_URI_FLAGS_ENCODED, &scheme, &name, &port, NULL);

	g_autofree char *host = g_hostname_to_ascii(name ?: "") ?: g_strdup("");
	g_string_printf(text, strchr(host, ':') ? "[%s]" : "%s", host);
	if (port > 0 && port != (g_strcmp0(scheme, "https") == 0 ? 443 : 80))
		g_string_append_printf(text, ":%d", port);
	return g_string_free(text, FALSE);
}

/* Each part of the scope is signed with the result for the part before, and lastly the text. */
static char *sign(const char *secret, const char *scope, const char *text)
{
	g_autofree char *first = g_strconcat("AWS4", secret, NULL);
	g_auto(GStrv) parts = g_strsplit(scope, "/", 0);
	const void *key = first;
	size_t size = strlen(first);
	uint8_t digest[SHA256_SIZE];

	for (char **part = parts; *part; part++) {
		g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, size);

		size = sizeof(digest);
		g_hmac_update(hmac, (const uint8_t *)*part, -1);
		g_hmac_get_digest(hmac, digest, &size);
		key = digest;
	}
	return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, size, text, -1);
}

struct curl_slist *signature_headers(const struct unsigned_request *request, const char *region,
				     const struct keys *keys, GDateTime *utc)
{
	g_autofree char *host = authority_of(request->address), *path = NULL, *query = NULL;
	g_autofree char *time = g_date_time_format(utc, "%Y%m%dT%H%M%SZ");
	const struct {
		const char *name, *value;
	} fields[] = {
		/*
		 * The signature needs these in alphabetical order. A bucket with object lock
		 * requires Content-MD5.
		 */
		{"Content-MD5", request->body_md5},
		{"Content-Type", request->body_md5 ? "application/octet-stream" : NULL},
		{"Host", host},
		{"x-amz-content-sha256", request->body_sha256},
		{"x-amz-date", time},
		{"x-amz-security-token", keys->token},
	};
	g_autoptr(GString) canonical = g_string_new(NULL), names = g_string_new(NULL);
	struct curl_slist *headers = NULL;

	/* g_uri_parse() would resolve a ".." in the path, which is part of the key for S3. */
	g_uri_split(request->address, G_URI_FLAGS_ENCODED, NULL, NULL, NULL, NULL, &path, &query,
		    NULL, NULL);
	g_string_printf(canonical, "%s\n%s\n%s\n", request->method, path, query ?: "");
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		if (!fields[i].value)
			continue;

		g_autofree char *line = g_strconcat(fields[i].name, ": ", fields[i].value, NULL);
		g_autofree char *name = g_ascii_strdown(fields[i].name, -1);

		headers = curl_slist_append(headers, line);
		g_string_append_printf(canonical, "%s:%s\n", name, fields[i].value);
		g_string_append_printf(names, "%s%s", names->len ? ";" : "", name);
	}
	g_string_append_printf(canonical, "\n%s\n%s", names->str, request->body_sha256);

	g_autofree char *hash =
		g_compute_checksum_for_string(G_CHECKSUM_SHA256, canonical->str, -1);
	g_autofree char *scope = g_strdup_printf("%.8s/%s/s3/aws4_request", time, region);
	g_autofree char *text = g_strjoin("\n", ALGORITHM, time, scope, hash, NULL);
	g_autofree char *signature = sign(keys->secret, scope, text);
	g_autofree char *line = g_strdup_printf("Authorization: " ALGORITHM
						" Credential=%s/%s, SignedHeaders=%s, Signature=%s",
						keys->id, scope, names->str, signature);
	return curl_slist_append(headers, line);
}
