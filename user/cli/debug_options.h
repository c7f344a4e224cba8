/* The flags that say where binaries and their debug files are. */
#pragma once

#include <glib.h>

gboolean take_debug_dir(const char *flag, const char *path, void *unused, GError **error);
gboolean take_sysroot(const char *flag, const char *path, void *unused, GError **error);

/* Entries for a command's array of GOptionEntry. */
/* clang-format off */
#define DEBUG_DIR_OPTION                                                                           \
	{"debug-dir", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_debug_dir,            \
	 "Also seek debug files and unstripped copies below DIR; may be repeated", "DIR"}
#define DEBUG_OPTIONS                                                                              \
	DEBUG_DIR_OPTION,                                                                          \
	{"sysroot", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_sysroot,                \
	 "A copy of the target's /, with its programs or debug files; may be repeated", "DIR"}
/* clang-format on */
