/* When a request that failed is tried again, after the "standard" mode of AWS's SDKs. */
#pragma once

#include <curl/curl.h>
#include <stdint.h>

enum fault {
	FAULT_NONE,	 /* It worked, or would fail again in the same way. */
	FAULT_NO_ANSWER, /* The connection failed, or broke. */
	FAULT_PASSING,	 /* The server failed. */
	FAULT_BUSY,	 /* The server asks for fewer requests. */
};

/* `code` is that of the server's error document, or "". */
enum fault retry_fault(CURLcode result, long status, const char *code);

/* The failures of one request. It starts as zeros. */
struct retry {
	enum fault fault; /* How the last attempt failed. */
	unsigned failures;
	unsigned unanswered; /* The number of attempts in a row without an answer. */
	int64_t first_failure_us;
};

/*
 * Notes how an attempt ended. Returns the monotonic time of the next, or 0 if there is to be none.
 * `last_success_us` is when any request last got through.
 */
int64_t retry_plan(struct retry *retry, enum fault fault, int64_t last_success_us);
