#include "target/containers/request.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/array.h"

#define TIMEOUT_SECONDS 5L
#define LARGEST_ANSWER (64u << 20)
#define HTTP_OK 200

/* gRPC puts a byte for compression and four for the length before each message. */
#define GRPC_PREFIX_SIZE 5
#define GRPC_STATUS "grpc-status:"
#define GRPC_OK 0
#define GRPC_UNIMPLEMENTED 12
#define NO_GRPC_STATUS (-1)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
DEFINE_OWNED(curl_slist, curl_slist_free_all)

static size_t on_body(char *bytes, size_t size G_GNUC_UNUSED, size_t count, void *data)
{
	GByteArray *body = data;

	if (count > LARGEST_ANSWER - body->len)
		return 0;
	g_byte_array_append(body, (uint8_t *)bytes, count);
	return count;
}

static size_t on_header(char *bytes, size_t size G_GNUC_UNUSED, size_t count, void *status)
{
	g_autofree char *line = g_strndup(bytes, count);

	if (g_str_has_prefix(line, GRPC_STATUS))
		*(long *)status = strtol(line + strlen(GRPC_STATUS), NULL, 10);
	return count;
}

static CURL *handle_new(void)
{
	/* This is never undone, so that an upload on another thread cannot shut libcurl down. */
	curl_global_init(CURL_GLOBAL_DEFAULT);
	return curl_easy_init();
}

/* `result` gets libcurl's own error code. */
static GBytes *perform(CURL *curl, const char *socket, const char *path, CURLcode *result,
		       GError **error)
{
	g_autofree char *url = g_strconcat("http://localhost", path, NULL);
	g_autoptr(GByteArray) body = g_byte_array_new();
	long status = 0;

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);

	*result = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	if (*result == CURLE_COULDNT_CONNECT)
		return fail_null(error, "nothing listens there");
	if (*result == CURLE_OPERATION_TIMEDOUT)
		return fail_null(error, "no answer within %ld s", TIMEOUT_SECONDS);
	if (*result == CURLE_WRITE_ERROR)
		return fail_null(error, "the answer is larger than %u MiB", LARGEST_ANSWER >> 20);
	if (*result != CURLE_OK)
		return fail_null(error, "%s", curl_easy_strerror(*result));
	if (status != HTTP_OK)
		return fail_null(error, "the answer has HTTP status %ld", status);
	return g_byte_array_free_to_bytes(g_steal_pointer(&body));
}

GBytes *request_get(const char *socket, const char *path, GError **error)
{
	g_autoptr(CURL) curl = handle_new();

	return perform(curl, socket, path, &(CURLcode){0}, error);
}

void *request_call(const char *socket, const char *method, const char *header,
		   const ProtobufCMessageDescriptor *type, GError **error)
{
	static const char empty_message[GRPC_PREFIX_SIZE];
	owned(curl_slist) headers = curl_slist_append(NULL, "Content-Type: application/grpc");
	g_autoptr(CURL) curl = handle_new();
	long status = NO_GRPC_STATUS;

	curl_slist_append(headers, "TE: trailers");
	if (header)
		curl_slist_append(headers, header);
	if (curl_easy_setopt(curl, CURLOPT_HTTP_VERSION,
			     (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE) != CURLE_OK)
		return fail_null(error, "this libcurl was built without HTTP/2");
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, empty_message);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)sizeof(empty_message));
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, &status);

	g_autoptr(GError) cause = NULL;
	CURLcode result;
	g_autoptr(GBytes) body = perform(curl, socket, method, &result, &cause);
	/*
	 * A server that lacks the method can answer before it has the whole call. It then resets
	 * the stream, and libcurl 7.88 drops the answer.
	 */
	if (status == GRPC_UNIMPLEMENTED || result == CURLE_HTTP2_STREAM)
		return NULL;
	if (!body)
		return fail_null(error, "%s", cause->message);
	if (status != GRPC_OK)
		return fail_null(error, "the answer has gRPC status %ld", status);

	size_t size;
	const uint8_t *bytes = g_bytes_get_data(body, &size);
	void *message = size >= GRPC_PREFIX_SIZE && !bytes[0]
				? protobuf_c_message_unpack(type, NULL, size - GRPC_PREFIX_SIZE,
							    bytes + GRPC_PREFIX_SIZE)
				: NULL;
	return message ?: fail_null(error, "the answer is not one of %s", method);
}

void message_cleanup(void *pointer)
{
	protobuf_c_message_free_unpacked(*(ProtobufCMessage **)pointer, NULL);
}
