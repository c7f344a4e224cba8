#include "service/s3/http.h"

#include "service/s3/keys.h"

#define CONNECT_SECONDS 10L
#define STALL_SECONDS 30L

static size_t on_reply(char *data, size_t one G_GNUC_UNUSED, size_t size, void *context)
{
	struct reply *reply = context;

	if (reply->text->len + size > reply->limit)
		return 0;
	g_string_append_len(reply->text, data, size);
	return size;
}

CURL *http_new(const char *address, struct reply *reply)
{
	const char *authorities = aws_variable("AWS_CA_BUNDLE");
	CURL *curl = curl_easy_init();

	if (authorities)
		curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
	curl_easy_setopt(curl, CURLOPT_URL, address);
	curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "bpfprof/" BPFPROF_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
	return curl;
}
