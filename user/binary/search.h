/* Looking for a file that belongs to a binary, on this machine and wherever the user points. */
#pragma once

#include "base/error.h"

/* Both apply to every later search. A debug folder may have any layout. */
bool search_add_debug_folder(const char *path, GError **error);
bool search_add_sysroot(const char *path, GError **error);

/* The path as seen from inside the sysroot that holds it; or unchanged if none does. */
const char *search_path_in_sysroot(const char *path);

/* Takes over `fd`, which is a plain file. Returns whether the search is over. */
typedef bool file_taker(int fd, const char *path, void *data);

/*
 * Passes each candidate to `take` once. First come the absolute `paths` below `root` (which may be
 * NULL), below "/" and below each sysroot; then files of the same names anywhere in a debug folder.
 */
bool search_files(const char *root, GPtrArray *paths, file_taker *take, void *data);

/* Offers the debug file of that build id, if DEBUGINFOD_URLS names a server that has it. */
bool search_debuginfod(const char *id, file_taker *take, void *data);

/* Where the open file is, with every link resolved. */
char *path_of_descriptor(int fd);
