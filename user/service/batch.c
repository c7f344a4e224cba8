#include "service/batch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "binary/dwarf/debug_parts.h"

void unwritten_window_free(struct unwritten_window *window)
{
	array_for_each(struct module_file, file, window->module_files)
		g_free(file->image_key);
	g_array_unref(window->module_files);
	g_free(window->window.unit);
	g_free(window->window.build_id);
	profile_cleanup(&window->profile);
	g_bytes_unref(window->content);
	g_free(window);
}

void unwritten_file_free(struct unwritten_file *file)
{
	close_fd(&file->fd);
	g_free(file->name);
	g_free(file->path);
	g_free(file->image_key);
	g_free(file->hash);
	g_free(file);
}

struct batch *batch_new(struct config *config)
{
	struct batch *batch = g_new(struct batch, 1);

	*batch = (struct batch){
		.config = config_ref(config),
		.end = g_get_real_time() / G_USEC_PER_SEC,
		.steady_end = clock_ns(CLOCK_BOOTTIME) / NS_PER_SECOND,
		.files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					       (GDestroyNotify)unwritten_file_free),
		.open = g_ptr_array_new_with_free_func(g_free),
	};
	return batch;
}

void batch_free(struct batch *batch)
{
	g_queue_clear_full(&batch->windows, (GDestroyNotify)unwritten_window_free);
	g_hash_table_unref(batch->files);
	g_ptr_array_unref(batch->open);
	config_unref(batch->config);
	g_free(batch);
}

static char *image_key(const struct image *image)
{
	return g_strconcat(image->cache_key, " ", image->inode_key, NULL);
}

struct destination {
	struct batch *batch;
	const char *image_key;
	enum copy_priority priority;
};

/* Returns NULL if the batch has the file already, or cannot hold it. */
static struct unwritten_file *add_file(const struct destination *to, const char *name, int original,
				       const char *path)
{
	g_autofree char *key = g_strconcat(to->image_key, "/", name, NULL);
	struct stat status;

	if (g_hash_table_contains(to->batch->files, key) || fstat(original, &status) != 0)
		return NULL;

	int fd = fcntl(original, F_DUPFD_CLOEXEC, 0);
	if (fd < 0) {
		log_error("cannot hold %s open for its copy: %m", path);
		return NULL;
	}

	struct unwritten_file *file = g_new(struct unwritten_file, 1);
	*file = (struct unwritten_file){
		.name = g_strdup(name),
		.path = g_strdup(path),
		.image_key = g_strdup(to->image_key),
		.fd = fd,
		.priority = to->priority,
		.size = status.st_size,
		.modified = status.st_mtim,
	};
	g_hash_table_insert(to->batch->files, g_steal_pointer(&key), file);
	return file;
}

static void add_debug_part(const char *name, int fd, const char *path, void *destination)
{
	add_file(destination, name, fd, path);
}

void batch_add_binary(struct batch *batch, const struct image *image, bool is_main)
{
	g_autofree char *key = image_key(image);
	struct destination to = {batch, key, is_main ? PRIORITY_EXECUTABLE : PRIORITY_LIBRARY};
	struct unwritten_file *file =
		add_file(&to, image->id, binary_fd(image->binary), binary_path(image->binary));

	if (!file)
		return;
	if (image_has_changed(image))
		file->modified = (struct timespec){0};
	to.priority = is_main ? PRIORITY_DEBUG_FILE : PRIORITY_LIBRARY_DEBUG_FILE;
	binary_visit_debug_parts(image->binary, add_debug_part, &to);
}

/* Exports need the executable, and the libraries that had samples. */
static void add_module_files(struct batch *batch, struct unwritten_window *unwritten,
			     GPtrArray *images)
{
	pointers_for_each(const struct image, image, images) {
		struct module *module =
			g_hash_table_lookup(unwritten->profile->modules_by_id, image->id);
		bool is_main = strcmp(image->id, unwritten->window.build_id) == 0;

		if (!module || *image->path != '/' || (!is_main && module->symbols->len == 0))
			continue;
		batch_add_binary(batch, image, is_main);
		g_array_append_vals(unwritten->module_files,
				    &(struct module_file){module, image_key(image)}, 1);
	}
}

void batch_add_window(struct batch *batch, const char *unit, const char *build_id,
		      struct profile *profile, GPtrArray *images, int64_t last_run)
{
	struct unwritten_window *unwritten = g_new0(struct unwritten_window, 1);
	int64_t end = MIN(last_run, batch->end);
	/* The profile's own start time is not used, because the wall clock may have jumped since.
	 */
	int64_t start =
		saturating_subtract(clock_ns(CLOCK_REALTIME), profile->totals[TOTAL_WALL_NS]) /
		NS_PER_SECOND;

	unwritten->profile = profile;
	unwritten->module_files = array_new(struct module_file);
	unwritten->window = (struct window_file){
		.unit = g_strdup(unit),
		.build_id = g_strdup(build_id),
		.start = MIN(start, end),
		.end = end,
		.is_pending = batch->config->s3.upload,
	};
	add_module_files(batch, unwritten, images);
	g_queue_push_tail(&batch->windows, unwritten);
}

void batch_add_open_window(struct batch *batch, const char *unit, const char *build_id)
{
	g_ptr_array_add(batch->open, window_folder(unit, build_id));
}
