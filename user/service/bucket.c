#include "service/bucket.h"

#include <string.h>

#include "base/log.h"
#include "service/s3/location.h"

#define TAG_DIGITS 16
#define AFTER_ALL_NAMES "~"

struct listing {
	const struct selection *selection;
	GPtrArray *windows, *others;
	/* The keys seen so far, so that pages that overlap count no profile twice. */
	GHashTable *taken;
	/* Where each page began, to notice a faulty server that repeats pages for ever. */
	GHashTable *starts;
};

struct bucket *bucket_open(const struct s3_config *config, const char *url, GError **error)
{
	owned(bucket) bucket = g_new0(struct bucket, 1);
	g_autofree char *name = NULL;

	if (!s3_split_url(url, &name, &bucket->prefix, error))
		return NULL;
	bucket->s3 = s3_open(config, name, error);
	return bucket->s3 ? g_steal_pointer(&bucket) : NULL;
}

void bucket_free(struct bucket *bucket)
{
	s3_cleanup(&bucket->s3);
	g_free(bucket->prefix);
	g_free(bucket);
}

char *bucket_key(const struct bucket *bucket, const struct window_file *window, GBytes *content)
{
	g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content);
	g_autofree char *tag = g_strndup(hash, TAG_DIGITS);
	g_autofree char *folder = window_folder(window->unit, window->build_id);
	g_autofree char *name = window_name(window, tag);

	return g_build_path("/", bucket->prefix, folder, name, NULL);
}

/*
 * If the keys that follow `key` cannot match the selection, returns the key from which to go on
 * listing. Otherwise returns NULL.
 */
static char *place_to_skip_to(const char *key, const struct selection *selection)
{
	struct window_file *window = window_file_parse(key);
	g_autofree char *folder = g_path_get_dirname(key);
	char *place = NULL;

	if (!window)
		return NULL;
	if (!selection_has_series(selection, window) || selection_ends_before(selection, window))
		place = g_strconcat(folder, "/" AFTER_ALL_NAMES, NULL);
	else if (window->end < selection->since)
		place = g_strconcat(folder, "/", window_stamp(selection->since).text, NULL);
	window_file_free(window);
	return place;
}

static bool is_narrowed(const struct selection *selection)
{
	return selection->unit || selection->build_id || selection->since || selection->until;
}

static void add_key(struct listing *listing, const char *key, uint64_t size)
{
	if (!g_str_has_suffix(key, WINDOW_SUFFIX) || g_hash_table_contains(listing->taken, key))
		return;

	struct window_file *window = window_file_parse(key);
	if (window && selection_has(listing->selection, window)) {
		window->size = size;
		g_ptr_array_add(listing->windows, window);
		g_hash_table_add(listing->taken, window->path);
	} else if (window) {
		window_file_free(window);
	} else if (!is_narrowed(listing->selection)) {
		char *copy = g_strdup(key);

		g_ptr_array_add(listing->others, copy);
		g_hash_table_add(listing->taken, copy);
	}
}

static bool is_new_start(struct listing *listing, const char *start)
{
	return start && g_hash_table_add(listing->starts, g_strdup(start));
}

static bool list_folder(struct s3 *s3, const char *folder, struct listing *listing, GError **error)
{
	g_autofree char *token = NULL, *after = NULL;

	for (;;) {
		owned(s3_page) page = s3_list(s3, folder, token, after, error);
		const char *key = "";

		if (!page)
			return false;
		for (unsigned i = 0; i < page->keys->len; i++) {
			key = page->keys->pdata[i];
			add_key(listing, key, g_array_index(page->sizes, uint64_t, i));
		}
		if (!page->next_token)
			return true;
		log_status("listed %s profiles",
			   format_count(g_hash_table_size(listing->taken)).text);
		g_clear_pointer(&token, g_free);
		g_free(after);
		after = place_to_skip_to(key, listing->selection);
		if (is_new_start(listing, after))
			continue;
		g_clear_pointer(&after, g_free);
		token = g_steal_pointer(&page->next_token);
		if (!is_new_start(listing, token))
			return fail(error,
				    "the S3 server repeats a page of its listing; try again");
	}
}

GPtrArray *bucket_windows(struct bucket *bucket, const struct selection *selection,
			  GPtrArray *others, GError **error)
{
	g_autoptr(GPtrArray) windows = windows_new();
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) starts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *folder = g_strconcat(bucket->prefix, *bucket->prefix ? "/" : "", NULL);
	struct listing listing = {selection, windows, others, taken, starts};

	if (g_str_has_suffix(bucket->prefix, WINDOW_SUFFIX))
		add_key(&listing, bucket->prefix, 0);
	else if (!list_folder(bucket->s3, folder, &listing, error))
		return NULL;
	log_status_clear();
	windows_sort(windows);
	return g_steal_pointer(&windows);
}
