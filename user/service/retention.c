#include "service/retention.h"

#include "base/input.h"
#include "base/log.h"
#include "profile/file.h"
#include "profile/merge.h"
#include "service/store.h"

#define HOUR 3600
#define DAY (24 * HOUR)
#define NOT_YET INT64_MIN

static int64_t seconds_ago(const struct retention_job *job, uint64_t ns)
{
	return job->now - (int64_t)(ns / NS_PER_SECOND);
}

static bool awaits_upload(const struct retention_job *job, const struct window_file *window)
{
	return window->is_pending && job->config->s3.upload;
}

/*
 * The end of the UTC day or hour into which the window is to be merged. NOT_YET until that whole
 * period is old enough.
 */
static int64_t period_of(const struct retention_job *job, const struct window_file *window)
{
	const struct retention *retention = &job->config->retention;
	int64_t day = (window->end + DAY - 1) / DAY * DAY;
	int64_t hour = (window->end + HOUR - 1) / HOUR * HOUR;
	int64_t shift = store_clock_correct(job->clock, window->end).latest - window->end;

	/*
	 * A window is not merged before its upload, or its counts could be sent twice under two
	 * names.
	 */
	if (awaits_upload(job, window))
		return NOT_YET;
	if (day + shift <= seconds_ago(job, retention->daily_after_ns))
		return day;
	return hour + shift <= seconds_ago(job, retention->hourly_after_ns) ? hour : NOT_YET;
}

/*
 * A damaged file is read as an empty profile with one loss. Failing instead would block the merge
 * for ever.
 */
static struct profile *read_window(struct window_file *window, GError **error)
{
	g_autoptr(GBytes) content = input_read(window->path, PROFILE_SIZE_LIMIT, error);
	g_autoptr(GError) cause = NULL;

	if (!content)
		return NULL;

	struct profile *profile = profile_unpack(content, window->path, &cause);
	if (profile)
		return profile;
	if (profile_is_too_new(cause)) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return NULL;
	}
	log_warning("%s", cause->message);
	window->is_unreadable = true;
	profile = profile_new();
	profile->losses[LOSS_UNREADABLE_PROFILE] = 1;
	return profile;
}

static bool replace_run(const struct retention_job *job, struct window_file *const *run,
			unsigned count, struct profile *sum, GError **error)
{
	struct window_file merged = *run[0];

	merged.is_pending = false;
	for (unsigned i = 0; i < count; i++) {
		merged.start = MIN(merged.start, run[i]->start);
		merged.end = MAX(merged.end, run[i]->end);
		merged.last = run[i]->last;
	}
	profile_canonicalize(sum);

	/* From the moment that this file exists, it supersedes its parts. */
	g_autoptr(GBytes) content = profile_pack(sum, COMPRESS_WELL, error);
	if (!content || !store_write_window(job->config->store, &merged, content, error))
		return false;
	for (unsigned i = 0; i < count; i++) {
		if (!(run[i]->is_unreadable ? store_set_aside : store_remove_window)(run[i], error))
			return false;
	}
	return true;
}

/* Whether a build id stands for different files in the two, so that their sum would fit neither. */
static bool has_other_files(const struct profile *sum, const struct profile *part)
{
	pointers_for_each(const struct module, module, part->modules) {
		const struct module *same = g_hash_table_lookup(sum->modules_by_id, module->id);

		if (same && same->file_hash && module->file_hash &&
		    strcmp(same->file_hash, module->file_hash) != 0)
			return true;
	}
	return false;
}

/*
 * Merges a run of consecutive windows, or as many from its start as fit together; later jobs merge
 * the rest. A profile has room for only so many modules, and each process with a JIT compiler adds
 * one. A window that a later release wrote also ends the run, and stays as it is in case that
 * release is installed again.
 */
static bool merge_run(const struct retention_job *job, struct window_file *const *run,
		      unsigned count, GError **error)
{
	owned(profile) sum = profile_new();
	unsigned taken = 0;

	for (; taken < count; taken++) {
		if (g_atomic_int_get(job->cancelled))
			return true;

		g_autoptr(GError) cause = NULL;
		owned(profile) part = read_window(run[taken], &cause);
		if (!part && !profile_is_too_new(cause))
			return fail(error, "%s", cause->message);
		if (!part || has_other_files(sum, part) || !profile_merge(sum, part, NULL))
			break;
	}
	if (taken > 1)
		return replace_run(job, run, taken, sum, error);
	g_hash_table_add(job->full_files, g_strdup(run[0]->path));
	return true;
}

static bool continues_run(const struct retention_job *job, const struct window_file *previous,
			  const struct window_file *window)
{
	return window->first > previous->last && period_of(job, previous) != NOT_YET &&
	       period_of(job, previous) == period_of(job, window) &&
	       !g_hash_table_contains(job->full_files, previous->path);
}

/* One run that fails does not keep the others from being merged. */
static bool merge_old_windows(const struct retention_job *job, GError **error)
{
	owned_fd lock = store_try_lock_for_merging(job->config->store);
	if (lock < 0)
		return true;

	g_autoptr(GPtrArray) all = store_windows(job->config->store, error);
	if (!all)
		return false;

	g_autoptr(GPtrArray) current = g_ptr_array_new();
	for (unsigned i = 0; i < all->len; i++) {
		struct window_file *window = all->pdata[i];

		if (!window->is_superseded)
			g_ptr_array_add(current, window);
		else if (!store_remove_window(window, error))
			return false;
	}

	struct window_file *const *windows = (void *)current->pdata;
	bool ok = true;
	for (unsigned start = 0, series_end = 0, end; start < current->len; start = end) {
		if (start == series_end)
			series_end = windows_series_end(current, start);
		end = start + 1;
		while (end < series_end && continues_run(job, windows[end - 1], windows[end]))
			end++;
		if (end - start > 1)
			ok &= merge_run(job, windows + start, end - start, ok ? error : NULL);
	}
	return ok;
}

/* A window, with its dates as the clock is set now. */
struct dated_window {
	const struct window_file *file;
	int64_t end;
	/* The earliest start of this window and of all that end later. */
	int64_t needs_binaries_since;
};

static int compare_ends(const void *left, const void *right)
{
	const struct dated_window *a = left, *b = right;

	return compare_numbers(a->end, b->end) ?: compare_numbers(a->file->last, b->file->last);
}

/*
 * Returns the windows, oldest first. A last entry without a file stands for the windows that are
 * not stored yet.
 */
static GArray *date_windows(const struct retention_job *job, const GPtrArray *windows)
{
	GArray *dated = array_new(struct dated_window);
	int64_t since = job->keep_binaries_since;

	pointers_for_each(const struct window_file, window, windows) {
		struct date_range end = store_clock_correct(job->clock, window->end);
		int64_t start = end.earliest - (window->end - window->start);

		g_array_append_vals(dated, &(struct dated_window){window, end.latest, start}, 1);
	}
	g_array_sort(dated, compare_ends);
	g_array_append_vals(dated, &(struct dated_window){.needs_binaries_since = since}, 1);
	for (unsigned i = windows->len; i-- > 0;) {
		struct dated_window *window = &g_array_index(dated, struct dated_window, i);

		since = window->needs_binaries_since = MIN(window->needs_binaries_since, since);
	}
	return dated;
}

static int compare_uses(const void *left, const void *right)
{
	const struct stored_binary *a = left, *b = right;

	return compare_numbers(a->last_used, b->last_used);
}

/* Least recently used first. */
static GArray *date_binaries(const struct retention_job *job)
{
	GArray *binaries = store_binaries(job->config->store);

	array_for_each(struct stored_binary, binary, binaries)
		binary->last_used = store_clock_correct(job->clock, binary->last_used).latest;
	g_array_sort(binaries, compare_uses);
	return binaries;
}

static bool drop_old_windows(const struct retention_job *job, struct retention_result *left,
			     GError **error)
{
	const struct retention *retention = &job->config->retention;
	g_autoptr(GPtrArray) files = store_all_files(job->config->store, error);
	if (!files)
		return false;

	g_autoptr(GArray) windows = date_windows(job, files);
	g_autoptr(GArray) binaries = date_binaries(job);
	unsigned next_binary = 0;

	pointers_for_each(const struct window_file, file, files) {
		left->files += !file->is_unreadable;
		left->profile_bytes += file->size;
	}
	array_for_each(const struct stored_binary, binary, binaries)
		left->binary_bytes += binary->size;

	array_for_each(const struct dated_window, oldest, windows) {
		for (; next_binary < binaries->len; next_binary++) {
			const struct stored_binary *binary =
				&g_array_index(binaries, struct stored_binary, next_binary);

			if (binary->last_used >= oldest->needs_binaries_since)
				break;
			if (store_remove_binary(binary))
				left->binary_bytes -= binary->size;
		}
		if (!oldest->file ||
		    (oldest->end >= seconds_ago(job, retention->max_age_ns) &&
		     left->profile_bytes + left->binary_bytes <= retention->max_bytes))
			break;
		if (!store_remove_window(oldest->file, error))
			return false;
		left->files -= !oldest->file->is_unreadable;
		left->profile_bytes -= oldest->file->size;
		left->dropped_unsent += awaits_upload(job, oldest->file);
	}
	return true;
}

bool retention_apply(const struct retention_job *job, struct retention_result *result,
		     GError **error)
{
	bool merged = merge_old_windows(job, error);

	*result = (struct retention_result){0};
	return drop_old_windows(job, result, merged ? error : NULL) && merged;
}
