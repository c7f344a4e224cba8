#include "service/s3/retry.h"

#include <glib.h>
#include <string.h>

#define FIRST_PAUSE_US (200 * G_TIME_SPAN_MILLISECOND)
#define FIRST_PAUSE_IF_BUSY_US G_TIME_SPAN_SECOND
#define LONGEST_PAUSE_US (20 * G_TIME_SPAN_SECOND)
#define MOST_DOUBLINGS 10

/* S3 answers SlowDown while it makes room for a new rate of requests, which takes a while. */
#define PATIENCE_US G_TIME_SPAN_MINUTE
/*
 * A server that does not answer at all gets only a few attempts, so that a mistyped address fails
 * quickly.
 */
#define MOST_UNANSWERED 5

enum fault retry_fault(CURLcode result, long status, const char *code)
{
	/* A write error means that we refused a reply as too large, so a retry would not help. */
	if (result == CURLE_WRITE_ERROR || result == CURLE_PEER_FAILED_VERIFICATION)
		return FAULT_NONE;
	if (result != CURLE_OK)
		return FAULT_NO_ANSWER;
	if (status == 503 || status == 429 || strcmp(code, "SlowDown") == 0)
		return FAULT_BUSY;
	if (status == 500 || status == 502 || status == 504 || status == 408 ||
	    strcmp(code, "RequestTimeout") == 0)
		return FAULT_PASSING;
	return FAULT_NONE;
}

/* The whole pause is random, so that clients that failed together do not come back together. */
int64_t retry_plan(struct retry *retry, enum fault fault, int64_t last_success_us)
{
	int64_t now_us = g_get_monotonic_time();
	int64_t first_us = fault == FAULT_BUSY ? FIRST_PAUSE_IF_BUSY_US : FIRST_PAUSE_US;
	int64_t most_us = MIN(first_us << MIN(retry->failures, MOST_DOUBLINGS), LONGEST_PAUSE_US);
	int64_t pause_us = g_random_double() * most_us;

	retry->fault = fault;
	retry->failures++;
	retry->unanswered = fault == FAULT_NO_ANSWER ? retry->unanswered + 1 : 0;
	retry->first_failure_us = retry->first_failure_us ?: now_us;

	int64_t last_chance_us = MAX(retry->first_failure_us, last_success_us) + PATIENCE_US;
	if (fault == FAULT_NONE || now_us >= last_chance_us || retry->unanswered == MOST_UNANSWERED)
		return 0;
	return MIN(now_us + pause_us, last_chance_us);
}
