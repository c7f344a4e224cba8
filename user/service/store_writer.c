#include "service/store_writer.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "binary/dwarf/debug_parts.h"
#include "profile/file.h"
#include "service/missing.h"
#include "service/retention.h"
#include "service/store.h"
#include "service/uploader.h"

#define MAX_QUEUED_BATCHES 64
#define MAX_WAITING_BYTES (32 << 20)

struct unwritten_window {
	struct window_file window;
	struct profile *profile; /* Until it is packed into `content`. With neither, it is lost. */
	GBytes *content;
	uint64_t lost_before; /* Windows whose loss it records. */
};

/* Which copies get room first. */
enum worth {
	WORTH_EXECUTABLE,
	WORTH_LIBRARY,
	WORTH_DEBUG_FILE,
	WORTH_LIBRARY_DEBUG_FILE
};

struct unwritten_binary {
	char *name, *path;
	int fd;
	enum worth worth;
	uint64_t size;
};

struct batch {
	struct config *config;
	int64_t end, steady_end; /* In seconds, by the wall clock and by CLOCK_BOOTTIME. */
	GQueue windows;
	GHashTable *binaries; /* Of struct unwritten_binary, by name. */
	GPtrArray *open;      /* The series that have a window open after it. */
};

struct store_writer {
	struct metrics *metrics;
	GThreadPool *thread;
	struct uploader *uploader;
	int is_stopping;
	struct batch *late; /* What the queue had no room for, or NULL. */

	/* The thread's own. */
	struct batch *waiting; /* What is not written yet, under the configuration in force. */
	size_t waiting_bytes;
	struct store_clock *clock;
	struct missing *missing;
	bool is_failing;
	unsigned oversized;
	GHashTable *full_files; /* For struct retention_job. */
};

static void unwritten_window_free(void *data)
{
	struct unwritten_window *unwritten = data;

	g_free(unwritten->window.unit);
	g_free(unwritten->window.build_id);
	profile_cleanup(&unwritten->profile);
	g_bytes_unref(unwritten->content);
	g_free(unwritten);
}

static void unwritten_binary_free(void *data)
{
	struct unwritten_binary *binary = data;

	close_fd(&binary->fd);
	g_free(binary->name);
	g_free(binary->path);
	g_free(binary);
}

struct batch *batch_new(struct config *config)
{
	struct batch *batch = g_new(struct batch, 1);

	*batch = (struct batch){
		.config = config_ref(config),
		.end = g_get_real_time() / G_USEC_PER_SEC,
		.steady_end = clock_ns(CLOCK_BOOTTIME) / NS_PER_SECOND,
		.binaries =
			g_hash_table_new_full(g_str_hash, g_str_equal, NULL, unwritten_binary_free),
		.open = g_ptr_array_new_with_free_func(g_free),
	};
	return batch;
}

static void batch_free(struct batch *batch)
{
	g_queue_clear_full(&batch->windows, unwritten_window_free);
	g_hash_table_unref(batch->binaries);
	g_ptr_array_unref(batch->open);
	config_unref(batch->config);
	g_free(batch);
}
DEFINE_OWNED(batch, batch_free)

void batch_add_window(struct batch *batch, const char *unit, const char *build_id,
		      struct profile *profile, int64_t last_run)
{
	struct unwritten_window *unwritten = g_new0(struct unwritten_window, 1);
	int64_t end = MIN(last_run, batch->end);
	/* Not its start time, since which the clock may have jumped. */
	int64_t start =
		saturating_subtract(clock_ns(CLOCK_REALTIME), profile->totals[TOTAL_WALL_NS]) /
		NS_PER_SECOND;

	unwritten->profile = profile;
	unwritten->window = (struct window_file){
		.unit = g_strdup(unit),
		.build_id = g_strdup(build_id),
		.start = MIN(start, end),
		.end = end,
		.is_pending = batch->config->s3.upload,
	};
	g_queue_push_tail(&batch->windows, unwritten);
}

void batch_add_open_window(struct batch *batch, const char *unit, const char *build_id)
{
	g_ptr_array_add(batch->open, window_folder(unit, build_id));
}

static void add_file(struct batch *batch, const char *name, int file, const char *path,
		     enum worth worth)
{
	struct stat status;

	if (g_hash_table_contains(batch->binaries, name) || fstat(file, &status) != 0)
		return;

	int fd = fcntl(file, F_DUPFD_CLOEXEC, 0);
	if (fd < 0) {
		log_error("cannot hold %s open for its copy: %m", path);
		return;
	}

	struct unwritten_binary *binary = g_new(struct unwritten_binary, 1);
	*binary = (struct unwritten_binary){
		.name = g_strdup(name),
		.path = g_strdup(path),
		.fd = fd,
		.worth = worth,
		.size = status.st_size,
	};
	g_hash_table_replace(batch->binaries, binary->name, binary);
}

struct debug_parts {
	struct batch *batch;
	enum worth worth;
};

static void add_debug_part(const char *name, int fd, const char *path, void *data)
{
	const struct debug_parts *parts = data;

	add_file(parts->batch, name, fd, path, parts->worth);
}

void batch_add_binary(struct batch *batch, const struct image *image, bool is_main)
{
	struct debug_parts parts = {batch, is_main ? WORTH_DEBUG_FILE : WORTH_LIBRARY_DEBUG_FILE};

	if (!image->binary || g_hash_table_contains(batch->binaries, image->id))
		return;
	add_file(batch, image->id, binary_fd(image->binary), binary_path(image->binary),
		 is_main ? WORTH_EXECUTABLE : WORTH_LIBRARY);
	binary_visit_debug_parts(image->binary, add_debug_part, &parts);
}

static void apply_config(struct store_writer *writer, struct config *config)
{
	if (!writer->waiting) {
		writer->waiting = batch_new(config);
		writer->clock = store_clock_open(config->store);
		writer->missing = missing_open(config->store);
	}
	config_unref(writer->waiting->config);
	writer->waiting->config = config_ref(config);
}

static void move_binaries(struct batch *to, struct batch *from)
{
	struct unwritten_binary *binary;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, from->binaries);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&binary)) {
		g_hash_table_iter_steal(&iterator);
		g_hash_table_replace(to->binaries, binary->name, binary);
	}
}

static void note_loss(struct store_writer *writer, const struct unwritten_window *lost)
{
	g_autofree char *series = window_folder(lost->window.unit, lost->window.build_id);

	missing_add(writer->missing, series, lost->lost_before + 1);
	metrics_add(writer->metrics, METRIC_LOST, 1);
}

static bool pack(struct store_writer *writer, struct unwritten_window *unwritten)
{
	owned(profile) profile = g_steal_pointer(&unwritten->profile);
	g_autofree char *series = window_folder(unwritten->window.unit, unwritten->window.build_id);
	g_autoptr(GError) error = NULL;

	if (!profile)
		return false;
	unwritten->lost_before = missing_take(writer->missing, series);
	profile->losses[LOSS_UNSTORED_WINDOW] = unwritten->lost_before;
	unwritten->content = profile_pack(profile, COMPRESS_WELL, &error);
	if (!unwritten->content)
		log_error("lost a window of %s: %s", unwritten->window.unit, error->message);
	return unwritten->content;
}

static void take_in(struct store_writer *writer, struct batch *batch)
{
	for (struct unwritten_window *next; (next = g_queue_pop_head(&batch->windows));) {
		if (pack(writer, next)) {
			writer->waiting_bytes += g_bytes_get_size(next->content);
			g_queue_push_tail(&writer->waiting->windows, next);
		} else {
			note_loss(writer, next);
			unwritten_window_free(next);
		}
	}
	move_binaries(writer->waiting, batch);
	writer->waiting->end = batch->end;
}

static int compare_worth(const void *left, const void *right)
{
	const struct unwritten_binary *a = left, *b = right;

	return compare_numbers(a->worth, b->worth) ?: compare_numbers(a->size, b->size);
}

/* With no descriptor left, the daemon could not write even when the disk has room again. */
static rlim_t most_held_files(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 2 : RLIM_INFINITY;
}

/* Those in use get half of the store at most, or they would push out every window. */
static bool write_binaries(struct store_writer *writer, GError **error)
{
	struct batch *waiting = writer->waiting;
	g_autoptr(GList) binaries =
		g_list_sort(g_hash_table_get_values(waiting->binaries), compare_worth);
	uint64_t room = waiting->config->retention.max_bytes / 2;
	unsigned oversized = 0, held = 0;
	bool ok = true;

	for (const GList *at = binaries; at; at = at->next) {
		const struct unwritten_binary *binary = at->data;

		if (binary->size > room) {
			if (++oversized > writer->oversized)
				log_warning(
					"there is no room for a copy of %s (%s); raise max-size",
					binary->path, format_size(binary->size).text);
		} else if (store_keep_binary(waiting->config->store, binary->name, binary->fd,
					     binary->size, waiting->end, ok ? error : NULL)) {
			room -= binary->size;
		} else {
			ok = false;
			if (++held <= most_held_files())
				continue;
			log_error("gave up the copy of %s, as too many files wait to be copied; "
				  "raise "
				  "LimitNOFILE, or free the disk",
				  binary->path);
		}
		g_hash_table_remove(waiting->binaries, binary->name);
	}
	writer->oversized = oversized;
	return ok;
}

/* Past the limit of memory, the oldest are given up. */
static bool write_windows(struct store_writer *writer, GError **error)
{
	GQueue *windows = &writer->waiting->windows;
	unsigned lost = 0;
	bool ok = true;

	for (struct unwritten_window *next; (next = g_queue_peek_head(windows));) {
		ok = ok && store_add_window(writer->waiting->config->store, &next->window,
					    next->content, error);
		if (ok) {
			metrics_set(writer->metrics, METRIC_LAST_WINDOW, next->window.end);
		} else if (writer->waiting_bytes > MAX_WAITING_BYTES) {
			note_loss(writer, next);
			lost++;
		} else {
			break;
		}
		writer->waiting_bytes -= g_bytes_get_size(next->content);
		unwritten_window_free(g_queue_pop_head(windows));
	}
	if (lost)
		log_error("lost %u windows that the store had no room for", lost);
	metrics_set(writer->metrics, METRIC_HELD, windows->length);
	return ok;
}

static bool tidy(struct store_writer *writer, GError **error)
{
	const struct unwritten_window *oldest = g_queue_peek_head(&writer->waiting->windows);
	int64_t open_since =
		writer->waiting->end - writer->waiting->config->window_ns / NS_PER_SECOND - 1;
	int64_t waiting_since =
		oldest ? store_clock_correct(writer->clock, oldest->window.end).earliest -
				 (oldest->window.end - oldest->window.start)
		       : open_since;
	const struct retention_job job = {
		.config = writer->waiting->config,
		.clock = writer->clock,
		.now = writer->waiting->end,
		.keep_binaries_since = MIN(waiting_since, open_since),
		.cancelled = &writer->is_stopping,
		.full_files = writer->full_files,
	};
	struct retention_result result;
	bool ok = retention_apply(&job, &result, error);

	if (ok)
		store_clock_forget(writer->clock);
	if (result.dropped_unsent)
		log_warning("the store's limits dropped %s windows before their upload; raise "
			    "max-size or max-age",
			    format_count(result.dropped_unsent).text);
	metrics_add(writer->metrics, METRIC_UNSENT, result.dropped_unsent);
	metrics_set(writer->metrics, METRIC_FILES, result.files);
	metrics_set(writer->metrics, METRIC_PROFILE_BYTES, result.profile_bytes);
	metrics_set(writer->metrics, METRIC_BINARY_BYTES, result.binary_bytes);
	return ok;
}

static void keep(void *job, void *data)
{
	owned(batch) batch = job;
	struct store_writer *writer = data;
	g_autoptr(GError) error = NULL;

	apply_config(writer, batch->config);
	take_in(writer, batch);

	store_clock_update(writer->clock, batch->end, batch->steady_end,
			   batch->config->retention.max_age_ns / NS_PER_SECOND);
	store_clock_save(writer->clock, &error);
	/* Binaries first, so that a window that survives a crash can be exported. */
	write_binaries(writer, error ? NULL : &error);
	/* A window that still waits must stay on file as an open one. */
	if (write_windows(writer, error ? NULL : &error))
		missing_save(writer->missing, batch->open, error ? NULL : &error);
	tidy(writer, error ? NULL : &error);
	if (error) {
		metrics_add(writer->metrics, METRIC_STORE_ERRORS, 1);
		log_error("%s; trying again after the next window, with %u waiting in memory",
			  error->message, writer->waiting->windows.length);
	} else if (writer->is_failing) {
		log_info("the store can be written again");
	}
	writer->is_failing = error;
	uploader_wake(writer->uploader, batch->config);
	malloc_trim(0);
}

struct store_writer *store_writer_new(struct metrics *metrics)
{
	struct store_writer *writer = g_new0(struct store_writer, 1);

	writer->metrics = metrics;
	writer->full_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	writer->uploader = uploader_new(metrics);
	writer->thread = g_thread_pool_new(keep, writer, 1, TRUE, NULL);
	return writer;
}

/* Puts what the queue had no room for in front of the batch. */
static void add_late(struct store_writer *writer, struct batch *batch)
{
	owned(batch) late = g_steal_pointer(&writer->late);

	if (!late)
		return;
	while (late->windows.length > 0)
		g_queue_push_head(&batch->windows, g_queue_pop_tail(&late->windows));
	move_binaries(batch, late);
}

void store_writer_submit(struct store_writer *writer, struct batch *batch)
{
	bool is_full = g_thread_pool_unprocessed(writer->thread) >= MAX_QUEUED_BATCHES;

	if (is_full && batch->windows.length > 0)
		log_error("lost %u windows, because the disk of %s does not keep up; check it",
			  batch->windows.length, batch->config->store);
	for (const GList *at = batch->windows.head; at && is_full; at = at->next)
		g_clear_pointer(&((struct unwritten_window *)at->data)->profile, profile_free);
	add_late(writer, batch);
	if (is_full)
		writer->late = batch;
	else
		g_thread_pool_push(writer->thread, batch, NULL);
}

static bool check_all_written(const struct batch *waiting, GError **error)
{
	unsigned windows = waiting->windows.length, binaries = g_hash_table_size(waiting->binaries);

	return windows + binaries == 0 ||
	       fail(error,
		    "lost %u window%s and %u cop%s of binaries that could not be written to %s",
		    windows, plural(windows), binaries, binaries == 1 ? "y" : "ies",
		    waiting->config->store);
}

bool store_writer_stop(struct store_writer *writer, GError **error)
{
	g_atomic_int_set(&writer->is_stopping, true);
	if (writer->late)
		g_thread_pool_push(writer->thread, writer->late, NULL);
	g_thread_pool_free(writer->thread, FALSE, TRUE);
	/* There is no next window after which to try again. */
	if (writer->is_failing)
		keep(batch_new(writer->waiting->config), writer);
	uploader_stop(writer->uploader);

	owned(batch) waiting = writer->waiting;
	store_clock_cleanup(&writer->clock);
	g_hash_table_unref(writer->full_files);
	missing_cleanup(&writer->missing);
	g_free(writer);
	return !waiting || check_all_written(waiting, error);
}
