#include "binary/search.h"

#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/cleanup.h"

/* The index expires, since new releases come into the debug folders while the service runs. */
#define INDEX_LIFE_US (60 * G_USEC_PER_SEC)

static GPtrArray no_folders;
static GPtrArray *debug_folders = &no_folders, *sysroots = &no_folders;

/* From a name to a GPtrArray of the paths in debug folders that end in it. */
static GHashTable *paths_by_name;
static int64_t indexed_at_us;

static bool add_folder(GPtrArray **folders, const char *path, GError **error)
{
	owned_fd folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return fail(error, "cannot open the folder %s: %m", path);
	if (*folders == &no_folders)
		*folders = g_ptr_array_new();
	g_ptr_array_add(*folders, path_of_descriptor(folder));
	g_clear_pointer(&paths_by_name, g_hash_table_unref);
	return true;
}

bool search_add_debug_folder(const char *path, GError **error)
{
	return add_folder(&debug_folders, path, error);
}

bool search_add_sysroot(const char *path, GError **error)
{
	return add_folder(&sysroots, path, error);
}

const char *search_path_in_sysroot(const char *path)
{
	pointers_for_each(const char, sysroot, sysroots) {
		if (g_str_has_prefix(path, sysroot) && path[strlen(sysroot)] == '/')
			return path + strlen(sysroot);
	}
	return path;
}

char *path_of_descriptor(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return g_file_read_link(link, NULL) ?: g_steal_pointer(&link);
}

static void index_file(const FTSENT *file)
{
	/* debuginfod keeps the files of a build in a folder that is named for its id. */
	char *name = strcmp(file->fts_name, "debuginfo") == 0
			     ? g_strconcat(file->fts_parent->fts_name, ".debug", NULL)
			     : g_strdup(file->fts_name);
	GPtrArray *paths = g_hash_table_lookup(paths_by_name, name);

	paths = paths ? g_ptr_array_ref(paths) : g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(paths, g_strdup(file->fts_path));
	g_hash_table_insert(paths_by_name, name, paths);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void index_debug_folders(void)
{
	if (paths_by_name && g_get_monotonic_time() - indexed_at_us < INDEX_LIFE_US)
		return;
	g_clear_pointer(&paths_by_name, g_hash_table_unref);
	paths_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					      (GDestroyNotify)g_ptr_array_unref);
	pointers_for_each(char, folder, debug_folders) {
		FTS *walk = fts_open((char *[]){folder, NULL},
				     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, compare_entries);

		if (!walk)
			continue;
		for (const FTSENT *entry; (entry = fts_read(walk));) {
			if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
				index_file(entry);
		}
		fts_close(walk);
	}
	indexed_at_us = g_get_monotonic_time();
}

/*
 * Gets a handle on the path without opening the file. Absolute links resolve within `root`, as they
 * do for a process inside it.
 */
static int open_handle(const char *root, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};

	if (!root)
		return open(path, how.flags);

	owned_fd folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return folder < 0 ? -1 : syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

struct search {
	file_taker *take;
	void *data;
	GHashTable *offered; /* Of each file, its device and inode as text. */
};

static bool offer(const struct search *search, const char *root, GPtrArray *paths)
{
	pointers_for_each(const char, path, paths) {
		/*
		 * Only regular files are opened. The target controls these paths, and opening a
		 * device can have side effects.
		 */
		owned_fd handle = open_handle(root, path);
		struct stat status;

		if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) ||
		    !g_hash_table_add(search->offered,
				      g_strdup_printf("%lx:%lx", status.st_dev, status.st_ino)))
			continue;

		g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
		g_autofree char *resolved = path_of_descriptor(handle);
		int fd = open(link, O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && search->take(fd, resolved, search->data))
			return true;
	}
	return false;
}

bool search_files(const char *root, GPtrArray *paths, file_taker *take, void *data)
{
	g_autoptr(GHashTable) offered =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	const struct search search = {take, data, offered};

	if ((root && offer(&search, root, paths)) || offer(&search, NULL, paths))
		return true;
	pointers_for_each(const char, sysroot, sysroots) {
		if (offer(&search, sysroot, paths))
			return true;
	}
	index_debug_folders();
	pointers_for_each(const char, path, paths) {
		g_autofree char *name = g_path_get_basename(path);
		GPtrArray *namesakes = g_hash_table_lookup(paths_by_name, name);

		if (namesakes && offer(&search, NULL, namesakes))
			return true;
	}
	return false;
}

bool search_debuginfod(const char *id, file_taker *take, void *data)
{
	debuginfod_client *client = g_getenv(DEBUGINFOD_URLS_ENV_VAR) ? debuginfod_begin() : NULL;
	g_autofree char *path = NULL;

	if (!client)
		return false;

	int fd = debuginfod_find_debuginfo(client, (const uint8_t *)id, 0, &path);
	debuginfod_end(client);
	return fd >= 0 && take(fd, path, data);
}
