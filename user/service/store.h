/*
 * The daemon's folder:
 *   profiles/UNIT/BUILD_ID/NAME.bpfprof     a window (window_file.h)
 *     NAME.bpfprof.pending                  beside it, until it is uploaded
 *     NAME.bpfprof.unreadable               in its place, once it is found to be damaged
 *   binaries/SHA256/BUILD_ID[.debug]        dated by the end of the last window that needs it
 *   binaries/BUILD_ID[.debug]               the same, for old windows that record no hash
 *   missing                                 windows that are open, or were lost (missing.h)
 *   clock                                   the wall clock's jumps (store_clock.h)
 * Every file appears whole, by a rename. The functions take the folder's path.
 */
#pragma once

#include "profile/profile.h"
#include "service/window_file.h"

/* Makes the folders, and removes what a crash left behind. Returns a lock to hold, or -1. */
int store_claim(const char *store, GError **error);

/*
 * Readers hold a shared lock, and no windows are merged meanwhile. Both functions return a
 * descriptor, or -1.
 */
int store_lock_for_reading(const char *store, GError **error);
int store_try_lock_for_merging(const char *store);

/* All the windows, sorted. */
GPtrArray *store_windows(const char *store, GError **error);

/* All the windows and the unreadable files, in no order. None is marked as superseded. */
GPtrArray *store_all_files(const char *store, GError **error);

struct stored_binary {
	int64_t last_used;
	uint64_t size;
	char *path;
};

/* Of struct stored_binary. */
GArray *store_binaries(const char *store);

bool store_remove_binary(const struct stored_binary *binary);

/* The path of the module's copy in a folder that is laid out like binaries/, or NULL. */
char *store_copy_in(const char *folder, const struct module *module);

/*
 * Copies a binary or one of its debug files, unless the copy exists, and dates the copy `used_at`.
 * In both cases `hash` is that of the binary.
 */
bool store_keep_binary(const char *store, const char *hash, const char *name, int fd, uint64_t size,
		       int64_t used_at, GError **error);
void store_warn_of_overwriting(const char *build_id);

/* Writes the next window of a series, and sets its numbers. Reads no `path` or `size`. */
bool store_add_window(const char *store, struct window_file *window, GBytes *content,
		      GError **error);

/*
 * Writes a merged file under the numbers that `window` has, which supersedes the windows in that
 * range. Merging frees space, so this may use the part of the disk that is otherwise left to other
 * programs.
 */
bool store_write_window(const char *store, const struct window_file *window, GBytes *content,
			GError **error);

bool store_set_aside(const struct window_file *window, GError **error);
bool store_remove_window(const struct window_file *window, GError **error);
bool store_mark_uploaded(const struct window_file *window, GError **error);

/* Checks that `size` more bytes fit, and still leave some of the disk to other programs. */
bool store_check_room(const char *store, uint64_t size, GError **error);
