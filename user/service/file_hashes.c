#include "service/file_hashes.h"

#include <sys/stat.h>

#include "base/input.h"
#include "service/store.h"

/* A binary that is in use is part of a batch at the end of every window. */
#define REMEMBERED_WINDOWS 3

struct cached_hash {
	char *hash;
	int64_t used_at; /* In seconds of CLOCK_BOOTTIME. */
};

struct file_hashes {
	GHashTable *by_image_key; /* Of struct cached_hash. */
};

static void cached_hash_free(void *cached)
{
	g_free(((struct cached_hash *)cached)->hash);
	g_free(cached);
}

struct file_hashes *file_hashes_new(void)
{
	struct file_hashes *hashes = g_new(struct file_hashes, 1);

	hashes->by_image_key =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, cached_hash_free);
	return hashes;
}

void file_hashes_free(struct file_hashes *hashes)
{
	g_hash_table_unref(hashes->by_image_key);
	g_free(hashes);
}

static const char *look_up(const struct file_hashes *hashes, const char *image_key,
			   const struct batch *batch)
{
	struct cached_hash *cached = g_hash_table_lookup(hashes->by_image_key, image_key);

	if (!cached)
		return NULL;
	cached->used_at = batch->steady_end;
	return cached->hash;
}

static bool is_unchanged(const struct unwritten_file *file)
{
	struct stat status;

	return fstat(file->fd, &status) == 0 && (uint64_t)status.st_size == file->size &&
	       status.st_mtim.tv_sec == file->modified.tv_sec &&
	       status.st_mtim.tv_nsec == file->modified.tv_nsec;
}

static void hash_binary(struct file_hashes *hashes, const struct unwritten_file *file,
			const struct batch *batch)
{
	if (file->priority > PRIORITY_LIBRARY || look_up(hashes, file->image_key, batch) ||
	    file->size > retention_room_for_binaries(&batch->config->retention))
		return;

	const struct cached_hash cached = {input_sha256(file->fd, file->size), batch->steady_end};
	if (cached.hash && is_unchanged(file)) {
		g_hash_table_insert(hashes->by_image_key, g_strdup(file->image_key),
				    g_memdup2(&cached, sizeof(cached)));
	} else {
		g_free(cached.hash);
		store_warn_of_overwriting(file->name);
	}
}

static gboolean is_stale(void *key G_GNUC_UNUSED, void *cached, void *data)
{
	const struct batch *batch = data;

	return batch->steady_end - ((struct cached_hash *)cached)->used_at >
	       (int64_t)(REMEMBERED_WINDOWS * batch->config->window_ns / NS_PER_SECOND);
}

void file_hashes_fill_in(struct file_hashes *hashes, struct batch *batch)
{
	g_autoptr(GList) files = g_hash_table_get_values(batch->files);

	for (const GList *at = files; at; at = at->next)
		hash_binary(hashes, at->data, batch);
	for (const GList *at = files; at; at = at->next) {
		struct unwritten_file *file = at->data;

		file->hash = g_strdup(look_up(hashes, file->image_key, batch));
	}
	for (const GList *at = batch->windows.head; at; at = at->next) {
		const struct unwritten_window *window = at->data;

		array_for_each(const struct module_file, file, window->module_files) {
			if (window->profile)
				profile_add_file_hash(window->profile, file->module,
						      look_up(hashes, file->image_key, batch));
		}
	}
	/* Only a batch with windows names every binary that is in use. */
	if (batch->windows.length > 0)
		g_hash_table_foreach_remove(hashes->by_image_key, is_stale, batch);
}
