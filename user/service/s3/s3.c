#include "service/s3/s3.h"

#include <curl/curl.h>
#include <string.h>

#include "base/log.h"
#include "profile/file.h"
#include "service/s3/credentials.h"
#include "service/s3/deadline.h"
#include "service/s3/http.h"
#include "service/s3/retry.h"
#include "service/s3/signature.h"

#define DEFAULT_REGION "us-east-1"
#define PARALLEL_FETCHES 16
#define POLL_MS 50
#define DOCUMENT_SIZE_LIMIT ((size_t)16 << 20)

struct s3 {
	CURLM *transfers; /* Keeps connections open between requests. */
	char *endpoint, *bucket, *region;
	struct credentials *credentials;
	GPtrArray *requests; /* Those under way, or waiting to be tried again. */
	int64_t last_success_us;
};

struct request {
	struct s3 *s3;
	CURL *curl;
	struct unsigned_request plain;
	/* They are made anew for each attempt, with the current time and keys. */
	struct curl_slist *headers;
	char *url; /* In the s3:// form, for messages. */
	struct reply reply;
	bool is_upload;
	struct retry retry;
	int64_t start_at_us; /* 0 once it has started. */
	CURLcode result;
	long status;
};

static void request_free(struct request *request)
{
	curl_multi_remove_handle(request->s3->transfers, request->curl);
	curl_easy_cleanup(request->curl);
	curl_slist_free_all(request->headers);
	if (request->reply.text)
		g_string_free(request->reply.text, TRUE);
	g_free(request->plain.address);
	g_free(request->plain.body_sha256);
	g_free(request->plain.body_md5);
	g_free(request->url);
	g_free(request);
}
DEFINE_OWNED(request, request_free)

struct s3 *s3_open(const struct s3_config *config, const char *bucket, GError **error)
{
	const char *endpoint = config->endpoint ?: aws_variable("AWS_ENDPOINT_URL");
	const char *region = config->region ?: aws_variable("AWS_REGION") ?: DEFAULT_REGION;

	if (!endpoint)
		return fail_null(error,
				 "no S3 server is named; set AWS_ENDPOINT_URL, or 'endpoint' "
				 "in the [upload] section of the configuration");
	if (!s3_check_endpoint(endpoint, error) || !s3_check_region(region, error))
		return NULL;

	struct s3 *s3 = g_new(struct s3, 1);
	curl_global_init(CURL_GLOBAL_DEFAULT);
	*s3 = (struct s3){
		.transfers = curl_multi_init(),
		.endpoint = g_strndup(endpoint, strlen(endpoint) - g_str_has_suffix(endpoint, "/")),
		.bucket = g_strdup(bucket),
		.region = g_strdup(region),
		.credentials = credentials_new(config->credentials, endpoint, region),
		.requests = g_ptr_array_new_with_free_func((GDestroyNotify)request_free),
	};
	return s3;
}

void s3_free(struct s3 *s3)
{
	g_ptr_array_unref(s3->requests);
	curl_multi_cleanup(s3->transfers);
	curl_global_cleanup();
	credentials_free(s3->credentials);
	g_free(s3->endpoint);
	g_free(s3->bucket);
	g_free(s3->region);
	g_free(s3);
}

bool s3_has_temporary_keys(const struct s3 *s3)
{
	return s3->credentials->keys && s3->credentials->keys->expiry_us != KEYS_NEVER_EXPIRE;
}

static char *md5_in_base64(const void *body, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
	uint8_t digest[16];

	g_checksum_update(checksum, body, size);
	g_checksum_get_digest(checksum, digest, &(size_t){sizeof(digest)});
	return g_base64_encode(digest, sizeof(digest));
}

/* The request is a PUT if there is content, and otherwise a GET. */
static void start_request(struct s3 *s3, const char *key, const char *query, GBytes *content)
{
	struct request *request = g_new(struct request, 1);
	g_autofree char *path = g_uri_escape_string(query ? "" : key, "/", FALSE);
	size_t size = 0;
	const void *body = content ? g_bytes_get_data(content, &size) : NULL;

	*request = (struct request){
		.s3 = s3,
		.plain.method = content ? "PUT" : "GET",
		.plain.address = g_strconcat(s3->endpoint, "/", s3->bucket, query ? "?" : "/",
					     query ?: path, NULL),
		.plain.body_sha256 = g_compute_checksum_for_data(G_CHECKSUM_SHA256, body, size),
		.plain.body_md5 = content ? md5_in_base64(body, size) : NULL,
		.url = g_strconcat(S3_SCHEME, s3->bucket, "/", key, NULL),
		.reply.text = g_string_new(NULL),
		.reply.limit = query || content ? DOCUMENT_SIZE_LIMIT : PROFILE_SIZE_LIMIT,
		.is_upload = content,
		.start_at_us = 1,
	};

	CURL *curl = request->curl = http_new(request->plain.address, &request->reply);
	if (content) {
		curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->plain.method);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, size ? body : "");
	}
	curl_easy_setopt(curl, CURLOPT_PRIVATE, request);
	g_ptr_array_add(s3->requests, request);
}

/* The code in the server's error document, or "" if there is none. */
static char *error_code(const struct request *request)
{
	const GString *text = request->reply.text;
	g_autofree char *code =
		request->status == 200 ? NULL : s3_parse_error_code(text->str, text->len);

	return g_strdup(code && !keys_appear_in(request->s3->credentials->keys, code) ? code : "");
}

/* Returns false if the request is to be tried again. Uploads have a slower back-off of their own.
 */
static bool finish_attempt(struct request *request, CURLcode result)
{
	struct s3 *s3 = request->s3;

	request->result = result;
	curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &request->status);
	curl_multi_remove_handle(s3->transfers, request->curl);

	g_autofree char *code = error_code(request);
	enum fault fault = retry_fault(result, request->status, code);

	if (fault == FAULT_NONE)
		s3->last_success_us = g_get_monotonic_time();
	if (request->is_upload ||
	    !(request->start_at_us = retry_plan(&request->retry, fault, s3->last_success_us)))
		return true;
	log_status("%s is busy or failing; trying again", s3->endpoint);
	g_string_truncate(request->reply.text, 0);
	return false;
}

static bool start_due_requests(struct s3 *s3, const _Atomic int64_t *deadline_us, GError **error)
{
	for (unsigned i = 0; i < s3->requests->len; i++) {
		struct request *request = s3->requests->pdata[i];

		if (!request->start_at_us || request->start_at_us > g_get_monotonic_time())
			continue;
		if (!credentials_keep_fresh(s3->credentials, deadline_us, error))
			return false;

		g_autoptr(GDateTime) now = g_date_time_new_now_utc();
		curl_slist_free_all(request->headers);
		request->headers =
			signature_headers(&request->plain, s3->region, s3->credentials->keys, now);
		curl_easy_setopt(request->curl, CURLOPT_HTTPHEADER, request->headers);
		request->start_at_us = 0;
		curl_multi_add_handle(s3->transfers, request->curl);
	}
	return true;
}

static bool has_time(const struct s3 *s3, const _Atomic int64_t *deadline_us, GError **error)
{
	return !deadline_has_passed(deadline_us) ||
	       fail(error, "cannot upload to %s: there is no time left", s3->endpoint);
}

/*
 * Waits for a request to finish, and returns it. If the deadline passes or there are no keys, it
 * drops all requests and fails.
 */
static struct request *await_request(struct s3 *s3, const _Atomic int64_t *deadline_us,
				     GError **error)
{
	while (has_time(s3, deadline_us, error) && start_due_requests(s3, deadline_us, error)) {
		int count;

		curl_multi_perform(s3->transfers, &count);
		for (CURLMsg *done; (done = curl_multi_info_read(s3->transfers, &count));) {
			struct request *request;
			unsigned index;

			curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &request);
			if (finish_attempt(request, done->data.result) &&
			    g_ptr_array_find(s3->requests, request, &index))
				return g_ptr_array_steal_index_fast(s3->requests, index);
		}
		curl_multi_poll(s3->transfers, NULL, 0, POLL_MS, NULL);
	}
	g_ptr_array_set_size(s3->requests, 0);
	return NULL;
}

static char *cure_for(const struct request *request, const char *code)
{
	if (strcmp(code, "RequestTimeTooSkewed") == 0)
		return g_strdup("; set this machine's clock");
	if (strcmp(code, "NoSuchBucket") == 0)
		return g_strdup("; create the bucket, or correct its name");
	if (strcmp(code, "NoSuchKey") == 0)
		return g_strdup("; check its name, or try again if it has just expired");
	if (request->retry.fault != FAULT_NONE)
		return g_strdup("; it kept doing so, so try again later");
	if (request->status / 100 == 3 || strcmp(code, "AuthorizationHeaderMalformed") == 0)
		return g_strdup("; check the endpoint and the region");
	if (request->status == 401 || request->status == 403 || strstr(code, "Token"))
		return g_strdup_printf("; check the credentials %s and what they may do",
				       request->s3->credentials->source);
	return g_strdup("");
}

static bool check_reply(const struct request *request, const char *action, GError **error)
{
	if (request->result == CURLE_WRITE_ERROR)
		return fail(error, "cannot %s %s: the reply is larger than the limit of %zu MiB",
			    action, request->url, request->reply.limit >> 20);
	if (request->result == CURLE_PEER_FAILED_VERIFICATION)
		return fail(error,
			    "cannot %s %s: the certificate of %s is not trusted; check the "
			    "endpoint, or name its authority's file in AWS_CA_BUNDLE",
			    action, request->url, request->s3->endpoint);
	if (request->result != CURLE_OK)
		return fail(error, "cannot %s %s: %s; check the server at %s", action, request->url,
			    curl_easy_strerror(request->result), request->s3->endpoint);
	if (request->status == 200)
		return true;

	g_autofree char *code = error_code(request);
	g_autofree char *cure = cure_for(request, code);
	return fail(error, "cannot %s %s: the server answered %ld%s%s%s", action, request->url,
		    request->status, *code ? " " : "", code, cure);
}

bool s3_put(struct s3 *s3, const char *key, GBytes *content, const _Atomic int64_t *deadline_us,
	    GError **error)
{
	start_request(s3, key, NULL, content);

	owned(request) request = await_request(s3, deadline_us, error);
	struct curl_header *receipt;

	if (!request || !check_reply(request, "upload", error))
		return false;
	/*
	 * Only an ETag proves that S3 has the object. A web server or a proxy may answer 200 to
	 * anything, and the window would be lost.
	 */
	return curl_easy_header(request->curl, "ETag", 0, CURLH_HEADER, -1, &receipt) ==
		       CURLHE_OK ||
	       fail(error,
		    "cannot upload %s: the reply has no ETag; check that %s is an S3 endpoint",
		    request->url, s3->endpoint);
}

static void add_parameter(GString *query, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	g_string_append_printf(query, "%s%s=", query->len ? "&" : "", name);
	g_string_append_uri_escaped(query, value, NULL, FALSE);
}

struct s3_page *s3_list(struct s3 *s3, const char *prefix, const char *token, const char *after,
			GError **error)
{
	g_autoptr(GString) query = g_string_new(NULL);

	/* The signature needs these sorted and escaped. */
	add_parameter(query, "continuation-token", token);
	add_parameter(query, "list-type", "2");
	add_parameter(query, "prefix", prefix);
	add_parameter(query, "start-after", after);
	start_request(s3, prefix, query->str, NULL);

	owned(request) request = await_request(s3, NULL, error);
	if (!request || !check_reply(request, "list", error))
		return NULL;
	return s3_parse_page(request->reply.text->str, request->reply.text->len)
		       ?: fail_null(error,
				    "cannot list %s: the reply is no S3 listing; check that %s is "
				    "an S3 endpoint",
				    request->url, s3->endpoint);
}

static bool hand_over(struct request *request, s3_receiver *receive, void *data, GError **error)
{
	/*
	 * An oversized object is the only failure that --keep-going may skip. Any other is a fault
	 * of the server or the connection.
	 */
	bool is_oversized = request->status == 200 && request->result == CURLE_WRITE_ERROR;
	GError *cause = NULL;

	if (!check_reply(request, "fetch", is_oversized ? &cause : error))
		return is_oversized && receive(data, request->url, NULL, cause, error);

	g_autoptr(GBytes) content = g_string_free_to_bytes(g_steal_pointer(&request->reply.text));
	return receive(data, request->url, content, NULL, error);
}

bool s3_fetch(struct s3 *s3, const GPtrArray *keys, s3_receiver *receive, void *data,
	      GError **error)
{
	for (unsigned started = 0; started < keys->len || s3->requests->len;) {
		while (started < keys->len && s3->requests->len < PARALLEL_FETCHES)
			start_request(s3, keys->pdata[started++], NULL, NULL);

		owned(request) request = await_request(s3, NULL, error);
		if (!request || !hand_over(request, receive, data, error)) {
			g_ptr_array_set_size(s3->requests, 0);
			return false;
		}
	}
	return true;
}
