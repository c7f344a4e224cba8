#include "service/uploader.h"

#include "base/input.h"
#include "base/log.h"
#include "profile/file.h"
#include "service/bucket.h"
#include "service/store.h"

#define FIRST_PAUSE_US G_TIME_SPAN_SECOND
#define LONGEST_PAUSE_US (10 * G_TIME_SPAN_MINUTE)
#define GRACE_US (5 * G_TIME_SPAN_SECOND)
#define NEVER INT64_MAX

struct uploader {
	struct metrics *metrics;
	GThread *thread;
	/* Of struct config. A pointer to the uploader itself means "stop". */
	GAsyncQueue *messages;
	_Atomic int64_t deadline_us; /* NEVER until it is told to stop. */

	/* Only the uploader's thread uses the rest. */
	struct config *config;
	/* It is kept between rounds only while it has temporary keys that work. */
	struct bucket *bucket;
	unsigned failures; /* The number of rounds in a row that failed. */
	int64_t pause_us, retry_at_us;
};

/* Oldest first, as those are the first that the store's limits would drop. */
static GPtrArray *read_backlog(struct uploader *uploader, GError **error)
{
	const struct config *config = uploader->config;
	GPtrArray *windows =
		config->s3.upload ? store_windows(config->store, error) : windows_new();
	uint64_t bytes = 0;

	if (!windows)
		return NULL;
	for (unsigned i = windows->len; i-- > 0;) {
		const struct window_file *window = windows->pdata[i];

		if (window->is_pending && !window->is_superseded)
			bytes += window->size;
		else
			g_ptr_array_remove_index_fast(windows, i);
	}
	windows_sort_by_end(windows);
	metrics_set(uploader->metrics, METRIC_BACKLOG, windows->len);
	metrics_set(uploader->metrics, METRIC_BACKLOG_BYTES, bytes);
	return windows;
}

static bool upload(struct uploader *uploader, struct bucket *bucket,
		   const struct window_file *window, GError **error)
{
	g_autoptr(GBytes) content = input_read(window->path, PROFILE_SIZE_LIMIT, error);

	if (!content) {
		if (access(window->path, F_OK) == 0)
			return false;
		g_clear_error(error); /* The store's limits have just dropped it. */
		return true;
	}

	g_autofree char *key = bucket_key(bucket, window, content);
	if (!s3_put(bucket->s3, key, content, &uploader->deadline_us, error) ||
	    !store_mark_uploaded(window, error))
		return false;
	if (uploader->failures)
		log_info("uploads work again");
	uploader->pause_us = uploader->failures = 0;
	metrics_add(uploader->metrics, METRIC_UPLOADS, 1);
	metrics_add(uploader->metrics, METRIC_BACKLOG, -1);
	metrics_add(uploader->metrics, METRIC_BACKLOG_BYTES, -(double)window->size);
	return true;
}

static bool upload_backlog(struct uploader *uploader, GError **error)
{
	const struct s3_config *config = &uploader->config->s3;
	g_autoptr(GPtrArray) backlog = read_backlog(uploader, error);

	if (!backlog || backlog->len == 0 || uploader->retry_at_us)
		return backlog;

	owned(bucket) bucket =
		g_steal_pointer(&uploader->bucket) ?: bucket_open(config, config->upload, error);
	/*
	 * Each retry starts at a later window, so that one that always fails does not block the
	 * rest.
	 */
	unsigned first = uploader->failures;

	if (!bucket)
		return false;
	for (unsigned i = 0; i < backlog->len; i++) {
		if (!upload(uploader, bucket, backlog->pdata[(first + i) % backlog->len], error))
			return false;
	}
	/* Permanent keys are read again in each round, so that rotating them needs no reload. */
	if (s3_has_temporary_keys(bucket->s3))
		uploader->bucket = g_steal_pointer(&bucket);
	return true;
}

/* The pause is partly random, so that a fleet does not come back all at once. */
static void back_off(struct uploader *uploader, const GError *cause)
{
	uploader->failures++;
	uploader->pause_us = CLAMP(2 * uploader->pause_us, FIRST_PAUSE_US, LONGEST_PAUSE_US);

	int64_t pause_us = uploader->pause_us * g_random_double_range(0.5, 1);
	uploader->retry_at_us = g_get_monotonic_time() + pause_us;
	metrics_add(uploader->metrics, METRIC_UPLOAD_ERRORS, 1);
	log_warning("%s; trying again %s%s", cause->message,
		    uploader->deadline_us == NEVER ? "in " : "at the next start",
		    uploader->deadline_us == NEVER ? format_duration(pause_us * NS_PER_US).text
						   : "");
}

/* Returns false once it is told to stop, which leaves one last round of uploads. */
static bool wait_for_work(struct uploader *uploader)
{
	int64_t wait_us = MAX(uploader->retry_at_us - g_get_monotonic_time(), 0);
	void *message = uploader->retry_at_us
				? g_async_queue_timeout_pop(uploader->messages, wait_us)
				: g_async_queue_pop(uploader->messages);

	for (; message && message != uploader;
	     message = g_async_queue_try_pop(uploader->messages)) {
		if (message != uploader->config) {
			uploader->retry_at_us = uploader->pause_us = 0;
			g_clear_pointer(&uploader->bucket, bucket_free);
		}
		config_cleanup(&uploader->config);
		uploader->config = message;
	}
	if (message || g_get_monotonic_time() >= uploader->retry_at_us)
		uploader->retry_at_us = 0;
	return !message;
}

static void *run(void *data)
{
	struct uploader *uploader = data;

	for (bool goes_on = true; goes_on;) {
		g_autoptr(GError) error = NULL;

		goes_on = wait_for_work(uploader);
		if (uploader->config && g_get_monotonic_time() < uploader->deadline_us &&
		    !upload_backlog(uploader, &error))
			back_off(uploader, error);
	}
	return NULL;
}

struct uploader *uploader_new(struct metrics *metrics)
{
	struct uploader *uploader = g_new0(struct uploader, 1);

	uploader->metrics = metrics;
	uploader->messages = g_async_queue_new();
	uploader->deadline_us = NEVER;
	uploader->thread = g_thread_new("bpfprof-upload", run, uploader);
	return uploader;
}

void uploader_wake(struct uploader *uploader, struct config *config)
{
	g_async_queue_push(uploader->messages, config_ref(config));
}

void uploader_stop(struct uploader *uploader)
{
	uploader->deadline_us = g_get_monotonic_time() + GRACE_US;
	g_async_queue_push(uploader->messages, uploader);
	g_thread_join(uploader->thread);
	g_async_queue_unref(uploader->messages);
	bucket_cleanup(&uploader->bucket);
	config_cleanup(&uploader->config);
	g_free(uploader);
}
