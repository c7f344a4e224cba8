#include "service/store_writer.h"

#include <malloc.h>
#include <sys/resource.h>

#include "base/log.h"
#include "profile/file.h"
#include "service/file_hashes.h"
#include "service/missing.h"
#include "service/retention.h"
#include "service/store.h"
#include "service/uploader.h"

#define MAX_QUEUED_BATCHES 64
#define MAX_WAITING_BYTES (32 << 20)

struct store_writer {
	struct metrics *metrics;
	GThreadPool *thread;
	struct uploader *uploader;
	int is_stopping;
	/* Batches for which the queue had no room, joined into one; or NULL. */
	struct batch *overflow;

	/* Only the writer's thread uses the rest. */
	struct batch *waiting; /* What is still to be written, with the configuration in force. */
	size_t waiting_bytes;
	struct store_clock *clock;
	struct missing *missing;
	struct file_hashes *hashes;
	bool is_failing;
	unsigned oversized;
	GHashTable *full_files; /* For struct retention_job. */
};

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

/* Containers that run the same image have separate files with one hash, which need one copy. */
static void move_files(struct batch *to, struct batch *from)
{
	struct unwritten_file *file;
	GHashTableIter iterator;
	char *key;

	g_hash_table_iter_init(&iterator, from->files);
	while (g_hash_table_iter_next(&iterator, (void **)&key, (void **)&file)) {
		g_hash_table_iter_steal(&iterator);
		g_hash_table_replace(
			to->files,
			g_strconcat(file->hash ?: file->image_key, "/", file->name, NULL), file);
		g_free(key);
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

static void take_batch(struct store_writer *writer, struct batch *batch)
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
	move_files(writer->waiting, batch);
	writer->waiting->end = batch->end;
}

static int compare_priorities(const void *left, const void *right, void *files)
{
	const struct unwritten_file *a = g_hash_table_lookup(files, left),
				    *b = g_hash_table_lookup(files, right);

	return compare_numbers(a->priority, b->priority) ?: compare_numbers(a->size, b->size);
}

/*
 * Files that wait for room may take only half of the descriptors. With none left, the daemon could
 * not write even when the disk has room again.
 */
static rlim_t most_held_files(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 2 : RLIM_INFINITY;
}

static bool write_files(struct store_writer *writer, GError **error)
{
	struct batch *waiting = writer->waiting;
	g_autoptr(GList) keys = g_list_sort_with_data(g_hash_table_get_keys(waiting->files),
						      compare_priorities, waiting->files);
	uint64_t room = retention_room_for_binaries(&waiting->config->retention);
	unsigned oversized = 0, held = 0;
	bool ok = true;

	for (const GList *key = keys; key; key = key->next) {
		const struct unwritten_file *file = g_hash_table_lookup(waiting->files, key->data);

		if (file->size > room) {
			if (++oversized > writer->oversized)
				log_warning(
					"there is no room for a copy of %s (%s); raise max-size",
					file->path, format_size(file->size).text);
		} else if (!file->hash || store_keep_binary(waiting->config->store, file->hash,
							    file->name, file->fd, file->size,
							    waiting->end, ok ? error : NULL)) {
			room -= file->hash ? file->size : 0;
		} else {
			ok = false;
			if (++held <= most_held_files())
				continue;
			log_error("gave up the copy of %s, as too many files wait to be copied; "
				  "raise LimitNOFILE, or free the disk",
				  file->path);
		}
		g_hash_table_remove(waiting->files, key->data);
	}
	writer->oversized = oversized;
	return ok;
}

/* If the windows that cannot be written take too much memory, the oldest are dropped. */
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

static bool apply_retention(struct store_writer *writer, GError **error)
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

static void write_batch(void *job, void *data)
{
	owned(batch) batch = job;
	struct store_writer *writer = data;
	g_autoptr(GError) error = NULL;

	apply_config(writer, batch->config);
	file_hashes_fill_in(writer->hashes, batch);
	take_batch(writer, batch);

	store_clock_update(writer->clock, batch->end, batch->steady_end,
			   batch->config->retention.max_age_ns / NS_PER_SECOND);
	store_clock_save(writer->clock, &error);
	/* Binaries first, so that a window that survives a crash can be exported. */
	write_files(writer, error ? NULL : &error);
	/*
	 * While a window waits in memory, the file must go on listing it as open, since a crash
	 * would lose it.
	 */
	if (write_windows(writer, error ? NULL : &error))
		missing_save(writer->missing, batch->open, error ? NULL : &error);
	apply_retention(writer, error ? NULL : &error);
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
	writer->hashes = file_hashes_new();
	writer->uploader = uploader_new(metrics);
	writer->thread = g_thread_pool_new(write_batch, writer, 1, TRUE, NULL);
	return writer;
}

/* Adds the batches for which the queue had no room, in front of this one's windows. */
static void add_overflow(struct store_writer *writer, struct batch *batch)
{
	owned(batch) overflow = g_steal_pointer(&writer->overflow);

	if (!overflow)
		return;
	while (overflow->windows.length > 0)
		g_queue_push_head(&batch->windows, g_queue_pop_tail(&overflow->windows));
	move_files(batch, overflow);
}

void store_writer_submit(struct store_writer *writer, struct batch *batch)
{
	bool is_full = g_thread_pool_unprocessed(writer->thread) >= MAX_QUEUED_BATCHES;

	if (is_full && batch->windows.length > 0)
		log_error("lost %u windows, because the disk of %s does not keep up; check it",
			  batch->windows.length, batch->config->store);
	for (const GList *at = batch->windows.head; at && is_full; at = at->next)
		g_clear_pointer(&((struct unwritten_window *)at->data)->profile, profile_free);
	add_overflow(writer, batch);
	if (is_full)
		writer->overflow = batch;
	else
		g_thread_pool_push(writer->thread, batch, NULL);
}

static bool check_all_written(const struct batch *waiting, GError **error)
{
	unsigned windows = waiting->windows.length, binaries = g_hash_table_size(waiting->files);

	return windows + binaries == 0 ||
	       fail(error,
		    "lost %u window%s and %u cop%s of binaries that could not be written to %s",
		    windows, plural(windows), binaries, binaries == 1 ? "y" : "ies",
		    waiting->config->store);
}

bool store_writer_stop(struct store_writer *writer, GError **error)
{
	g_atomic_int_set(&writer->is_stopping, true);
	if (writer->overflow)
		g_thread_pool_push(writer->thread, writer->overflow, NULL);
	g_thread_pool_free(writer->thread, FALSE, TRUE);
	/* No later batch will come to retry the failed writes, so they get a last attempt now. */
	if (writer->is_failing)
		write_batch(batch_new(writer->waiting->config), writer);
	uploader_stop(writer->uploader);

	owned(batch) waiting = writer->waiting;
	store_clock_cleanup(&writer->clock);
	g_hash_table_unref(writer->full_files);
	file_hashes_free(writer->hashes);
	missing_cleanup(&writer->missing);
	g_free(writer);
	return !waiting || check_all_written(waiting, error);
}
