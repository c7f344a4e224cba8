#include "service/store.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/input.h"
#include "base/log.h"
#include "base/output.h"
#include "binary/binary.h"
#include "binary/dwarf/debug_parts.h"

#define FOLDER_MODE 0750
#define FILE_MODE 0640
#define PENDING_SUFFIX ".pending"
#define UNREADABLE_SUFFIX ".unreadable"
#define TEMPORARY_PREFIX ".bpfprof-" /* As in base/output.c. */
#define COPY_CHUNK (16 << 20)
#define SPARED_SHARE_OF_DISK 0.05
#define MOST_SPARED_BYTES (256 << 20)

typedef void file_visitor(const char *path, const struct stat *status, void *data);

/*
 * A file that vanishes during the walk is skipped. Any other failure is an error, because it would
 * hide files.
 */
static bool visit_files(const char *folder, file_visitor *visit, void *data, GError **error)
{
	FTS *walk = fts_open((char *[]){(char *)folder, NULL},
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	bool ok = walk || fail(error, "cannot open %s: %m", folder);

	for (const FTSENT *entry; ok && (entry = fts_read(walk));) {
		int info = entry->fts_info;

		if (info == FTS_F)
			visit(entry->fts_path, entry->fts_statp, data);
		else if ((info == FTS_DNR || info == FTS_ERR || info == FTS_NS) &&
			 entry->fts_errno != ENOENT)
			ok = fail(error, "cannot open %s: %s", entry->fts_path,
				  g_strerror(entry->fts_errno));
	}
	if (walk)
		fts_close(walk);
	return ok;
}

static int open_folder(const char *store, const char *name)
{
	g_autofree char *path = g_build_filename(store, name, NULL);

	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool sync_folder(const char *path)
{
	owned_fd fd = open_folder(path, "");

	return fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
}

/* Syncs the parent of each new folder, or a power loss could take synced files along with it. */
static bool make_folder(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);

	return g_file_test(path, G_FILE_TEST_IS_DIR) ||
	       (make_folder(parent) && mkdir(path, FOLDER_MODE) == 0 && sync_folder(parent));
}

static void remove_if_left_over(const char *path, const struct stat *status G_GNUC_UNUSED,
				void *data G_GNUC_UNUSED)
{
	if (g_str_has_suffix(path, PENDING_SUFFIX)) {
		g_autofree char *window = g_strndup(path, strlen(path) - strlen(PENDING_SUFFIX));

		if (access(window, F_OK) != 0 && errno == ENOENT)
			unlink(path);
	} else if (g_str_has_prefix(strrchr(path, '/') + 1, TEMPORARY_PREFIX)) {
		unlink(path);
	}
}

/* The top folder may hold others' things too, such as lost+found, so it is not walked. */
static void clean_top_folder(const char *store)
{
	g_autoptr(GDir) folder = g_dir_open(store, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *path = g_build_filename(store, name, NULL);

		if (g_str_has_prefix(name, TEMPORARY_PREFIX))
			unlink(path);
	}
}

static bool prepare_folder(const char *store, const char *name, GError **error)
{
	g_autofree char *path = g_build_filename(store, name, NULL);
	struct stat status;

	if (!make_folder(path) || stat(path, &status) != 0 ||
	    ((status.st_mode & S_IRWXO) && chmod(path, status.st_mode & ~S_IRWXO) != 0))
		return fail(error, "cannot make the store %s: %m; %s", path,
			    errno == EACCES ? "run as root" : "choose another path");
	return true;
}

int store_claim(const char *store, GError **error)
{
	g_autofree char *profiles = g_build_filename(store, "profiles", NULL);
	g_autofree char *binaries = g_build_filename(store, "binaries", NULL);

	if (!prepare_folder(store, "profiles", error) || !prepare_folder(store, "binaries", error))
		return -1;

	/* Not the top folder, which anyone may be able to open and so to lock. */
	owned_fd lock = open_folder(store, "binaries");
	if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) != 0) {
		if (errno == EWOULDBLOCK)
			fail(error,
			     "another daemon uses the store %s; stop it, or choose another path",
			     store);
		else
			fail(error, "cannot lock the store %s: %m", store);
		return -1;
	}
	if (!visit_files(profiles, remove_if_left_over, NULL, error) ||
	    !visit_files(binaries, remove_if_left_over, NULL, error))
		return -1;
	clean_top_folder(store);
	return g_steal_fd(&lock);
}

int store_lock_for_reading(const char *store, GError **error)
{
	owned_fd lock = open_folder(store, "profiles");

	if (lock >= 0 && flock(lock, LOCK_SH) == 0)
		return g_steal_fd(&lock);
	if (errno == ENOENT)
		fail(error,
		     "there is no store at %s; start the daemon, or name a store with --store",
		     store);
	else
		fail(error, "cannot open the store %s: %m%s", store,
		     errno == EACCES ? "; run as root" : "");
	return -1;
}

int store_try_lock_for_merging(const char *store)
{
	owned_fd lock = open_folder(store, "profiles");

	return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 ? g_steal_fd(&lock) : -1;
}

static char *marker_path(const char *window_path)
{
	return g_strconcat(window_path, PENDING_SUFFIX, NULL);
}

static void add_if_window(const char *path, const struct stat *status, void *windows)
{
	struct window_file *window = window_file_parse(path);

	if (!window)
		return;

	g_autofree char *marker = marker_path(path);
	window->size = status->st_size;
	window->is_pending = access(marker, F_OK) == 0;
	g_ptr_array_add(windows, window);
}

static GPtrArray *windows_below(const char *folder, GError **error)
{
	g_autoptr(GPtrArray) windows = windows_new();

	if (!visit_files(folder, add_if_window, windows, error))
		return NULL;
	windows_sort(windows);
	for (unsigned i = 0; i < windows->len;) {
		const struct window_file *cover = NULL;

		for (unsigned end = windows_series_end(windows, i); i < end; i++) {
			struct window_file *window = windows->pdata[i];

			/*
			 * The times are compared too, because a window copied in from another store
			 * may have the same number.
			 */
			window->is_superseded = cover && cover->first < cover->last &&
						window->last <= cover->last &&
						window->start >= cover->start &&
						window->end <= cover->end;
			if (!cover || window->last > cover->last)
				cover = window;
		}
	}
	return g_steal_pointer(&windows);
}

GPtrArray *store_windows(const char *store, GError **error)
{
	g_autofree char *profiles = g_build_filename(store, "profiles", NULL);

	return windows_below(profiles, error);
}

static void add_even_if_unreadable(const char *path, const struct stat *status, void *windows)
{
	if (!g_str_has_suffix(path, UNREADABLE_SUFFIX)) {
		add_if_window(path, status, windows);
		return;
	}

	g_autofree char *old_path = g_strndup(path, strlen(path) - strlen(UNREADABLE_SUFFIX));
	struct window_file *window = window_file_parse(old_path);

	if (!window)
		return;
	g_free(window->path);
	window->path = g_strdup(path);
	window->size = status->st_size;
	window->is_unreadable = true;
	g_ptr_array_add(windows, window);
}

GPtrArray *store_all_files(const char *store, GError **error)
{
	g_autofree char *profiles = g_build_filename(store, "profiles", NULL);
	g_autoptr(GPtrArray) windows = windows_new();

	return visit_files(profiles, add_even_if_unreadable, windows, error)
		       ? g_steal_pointer(&windows)
		       : NULL;
}

/* The build id in the name of a copy, or NULL if that is not such a name. */
static char *build_id_in(const char *name)
{
	g_autofree char *build_id = g_strndup(name, copy_name_id_length(name));

	return is_build_id(build_id) ? g_steal_pointer(&build_id) : NULL;
}

static void add_if_binary(const char *path, const struct stat *status, void *binaries)
{
	g_autofree char *build_id = build_id_in(strrchr(path, '/') + 1);

	if (build_id)
		g_array_append_vals(
			binaries,
			&(struct stored_binary){status->st_mtime, status->st_size, g_strdup(path)},
			1);
}

static void stored_binary_done(void *binary)
{
	g_free(((struct stored_binary *)binary)->path);
}

GArray *store_binaries(const char *store)
{
	g_autofree char *folder = g_build_filename(store, "binaries", NULL);
	GArray *binaries = array_new(struct stored_binary);

	g_array_set_clear_func(binaries, stored_binary_done);
	visit_files(folder, add_if_binary, binaries, NULL);
	return binaries;
}

bool store_remove_binary(const struct stored_binary *binary)
{
	g_autofree char *folder = g_path_get_dirname(binary->path);
	bool is_removed = unlink(binary->path) == 0;

	if (is_build_id(strrchr(folder, '/') + 1))
		rmdir(folder);
	return is_removed;
}

char *store_copy_in(const char *folder, const struct module *module)
{
	const char *hash = module->file_hash;
	g_autofree char *path = g_build_filename(folder, hash ?: "", module->id, NULL);

	/* Both come from a profile, and must not lead out of the folder. */
	return is_build_id(module->id) && (!hash || is_build_id(hash)) &&
			       g_file_test(path, G_FILE_TEST_IS_REGULAR) && access(path, R_OK) == 0
		       ? g_steal_pointer(&path)
		       : NULL;
}

/* A file system that reports no size is assumed to have room. */
bool store_check_room(const char *store, uint64_t size, GError **error)
{
	struct statvfs disk;

	if (statvfs(store, &disk) != 0 || disk.f_blocks == 0)
		return true;

	uint64_t available = disk.f_bavail * disk.f_frsize;
	uint64_t spared =
		MIN(SPARED_SHARE_OF_DISK * disk.f_blocks * disk.f_frsize, MOST_SPARED_BYTES);
	return available >= spared + size ||
	       fail(error,
		    "the disk of %s is too full for %s more, as its last %s are left to other "
		    "programs; free some, or lower max-size",
		    store, format_size(size).text, format_size(spared).text);
}

static bool copy_file(int from, off_t size, const char *path)
{
	owned_fd to = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, FILE_MODE);

	if (to < 0)
		return false;
	for (off_t offset = 0; offset < size;) {
		ssize_t copied = sendfile(to, from, &offset, MIN(size - offset, COPY_CHUNK));

		if (copied < 0 && errno != EINTR)
			return false;
		if (copied == 0)
			break;
	}
	return fsync(to) == 0;
}

static bool has_hash(const char *path, uint64_t size, const char *hash)
{
	owned_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autofree char *actual = input_sha256(fd, size);

	return g_strcmp0(actual, hash) == 0;
}

/* Some debug files have no build id. Readers check those by their checksum, or unit by unit. */
static bool is_debug_part_of(const char *path, const char *build_id)
{
	owned(binary) binary = binary_open(path, NULL);

	return !binary || !binary_has_build_id(binary) || strcmp(binary_id(binary), build_id) == 0;
}

void store_warn_of_overwriting(const char *build_id)
{
	log_warning("build %s was overwritten before it could be copied; to export its windows, "
		    "name a copy with --binary",
		    build_id);
}

bool store_keep_binary(const char *store, const char *hash, const char *name, int fd, uint64_t size,
		       int64_t used_at, GError **error)
{
	g_autofree char *build_id = build_id_in(name);
	g_autofree char *path = g_build_filename(store, "binaries", hash, name, NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *temporary = g_build_filename(folder, TEMPORARY_PREFIX "copy.tmp", NULL);
	const struct timespec times[] = {{.tv_sec = used_at}, {.tv_sec = used_at}};

	g_assert(build_id);
	if (utimensat(AT_FDCWD, path, times, 0) == 0)
		return true;
	if (!store_check_room(store, size, error))
		return false;

	bool ok = make_folder(folder) && copy_file(fd, size, temporary);
	/* A file that was overwritten in place is lost for good, so that is no error to retry. */
	if (ok && (strcmp(name, build_id) == 0 ? has_hash(temporary, size, hash)
					       : is_debug_part_of(temporary, build_id)))
		ok = utimensat(AT_FDCWD, temporary, times, 0) == 0 &&
		     rename(temporary, path) == 0 && sync_folder(folder);
	else if (ok)
		store_warn_of_overwriting(build_id);
	if (!ok)
		fail(error, "cannot write %s: %m", path);
	unlink(temporary);
	rmdir(folder); /* This removes it only if it is empty. */
	return ok;
}

static char *series_path(const char *store, const struct window_file *window)
{
	g_autofree char *series = window_folder(window->unit, window->build_id);

	return g_build_filename(store, "profiles", series, NULL);
}

bool store_write_window(const char *store, const struct window_file *window, GBytes *content,
			GError **error)
{
	g_autofree char *folder = series_path(store, window);
	g_autofree char *name = window_name(window, NULL);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *marker = marker_path(path);

	if (!make_folder(folder))
		return fail(error, "cannot make %s: %m", folder);

	/*
	 * The marker is written first. After a crash, a marker without its window is harmless, but
	 * a window without its marker would never be uploaded.
	 */
	owned_fd fd =
		window->is_pending ? open(marker, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE) : -1;
	if (window->is_pending && fd < 0)
		return fail(error, "cannot write %s: %m", marker);

	owned(output) output = output_open(path, OUTPUT_PROFILE, NULL);
	if (output && output_commit_raw(output, g_bytes_get_data(content, NULL),
					g_bytes_get_size(content), NULL))
		return true;
	fail(error, "cannot write %s: %m", path);
	/*
	 * The file may exist although its sync failed, and would then count twice after another
	 * attempt.
	 */
	unlink(path);
	unlink(marker);
	return false;
}

bool store_add_window(const char *store, struct window_file *window, GBytes *content,
		      GError **error)
{
	g_autofree char *folder = series_path(store, window);
	g_autoptr(GPtrArray) earlier = windows_below(folder, error);

	if (!earlier || !store_check_room(store, g_bytes_get_size(content), error))
		return false;
	window->last = 1;
	for (unsigned i = 0; i < earlier->len; i++)
		window->last =
			MAX(window->last, ((struct window_file *)earlier->pdata[i])->last + 1);
	window->first = window->last;
	return store_write_window(store, window, content, error);
}

static bool remove_file(const char *path, GError **error)
{
	return unlink(path) == 0 || errno == ENOENT || fail(error, "cannot remove %s: %m", path);
}

bool store_mark_uploaded(const struct window_file *window, GError **error)
{
	g_autofree char *marker = marker_path(window->path);

	return remove_file(marker, error);
}

bool store_set_aside(const struct window_file *window, GError **error)
{
	g_autofree char *aside = g_strconcat(window->path, UNREADABLE_SUFFIX, NULL);

	if (rename(window->path, aside) != 0)
		return fail(error, "cannot rename %s: %m", window->path);
	log_warning("renamed a window that cannot be read to %s", aside);
	return true;
}

bool store_remove_window(const struct window_file *window, GError **error)
{
	g_autofree char *build = g_path_get_dirname(window->path);
	g_autofree char *unit = g_path_get_dirname(build);

	if (!remove_file(window->path, error) || !store_mark_uploaded(window, error))
		return false;
	if (rmdir(build) == 0)
		rmdir(unit);
	return true;
}
