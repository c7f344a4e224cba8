#include "service/s3/keys.h"

#include <jansson.h>
#include <string.h>

bool is_key_text(const char *text)
{
	for (; *text; text++) {
		if (!g_ascii_isgraph(*text) || *text == '"')
			return false;
	}
	return true;
}

static bool parse_expiry(const char *text, int64_t *us, GError **error)
{
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, utc);

	if (!time)
		return fail(error, "the Expiration is not a time like 2026-03-01T12:00:00Z");
	*us = g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
	return *us > g_get_real_time() ||
	       fail(error, "the keys have expired already; check this machine's clock");
}

struct keys *keys_new(const char *id, const char *secret, const char *token, const char *expiry,
		      GError **error)
{
	int64_t expiry_us = KEYS_NEVER_EXPIRE;

	if (!id || !*id || !secret || !*secret)
		return fail_null(error, "the answer lacks an AccessKeyId or a SecretAccessKey");
	if (!is_key_text(id) || !is_key_text(secret) || !is_key_text(token ?: ""))
		return fail_null(error, "the answer has a character that no key has");
	if (expiry && *expiry && !parse_expiry(expiry, &expiry_us, error))
		return NULL;

	const struct keys keys = {g_strdup(id), g_strdup(secret),
				  token && *token ? g_strdup(token) : NULL, expiry_us};
	return g_memdup2(&keys, sizeof(keys));
}

static const char *text_at(const json_t *object, const char *name)
{
	const json_t *value = json_object_get(object, name);

	/*
	 * A value that is no string becomes " ", which fails validation, so that it is not mistaken
	 * for a missing one.
	 */
	return !value || json_is_null(value) ? NULL : json_string_value(value) ?: " ";
}

struct keys *keys_from_json(const GString *text, enum keys_json kind, GError **error)
{
	/* Jansson's error message is not used, because it would quote the secret text. */
	json_auto_t *answer = json_loadb(text->str, text->len, 0, NULL);

	if (!json_is_object(answer))
		return fail_null(error, "the answer is no JSON object");
	if (kind == KEYS_OF_PROCESS && json_number_value(json_object_get(answer, "Version")) != 1)
		return fail_null(error, "the answer lacks \"Version\": 1");
	return keys_new(text_at(answer, "AccessKeyId"), text_at(answer, "SecretAccessKey"),
			text_at(answer, kind == KEYS_OF_PROCESS ? "SessionToken" : "Token"),
			text_at(answer, "Expiration"), error);
}

bool keys_appear_in(const struct keys *keys, const char *text)
{
	return strstr(text, keys->id) || strstr(text, keys->secret) ||
	       (keys->token && strstr(text, keys->token));
}

void keys_free(struct keys *keys)
{
	g_free(keys->id);
	g_free(keys->secret);
	g_free(keys->token);
	g_free(keys);
}
