/* What the main loop hands to the store's writer: windows that ended together, and their files. */
#pragma once

#include "profile/profile.h"
#include "service/config.h"
#include "service/window_file.h"
#include "target/image.h"

/* When the store is short of room, files are copied in this order. */
enum copy_priority {
	PRIORITY_EXECUTABLE,
	PRIORITY_LIBRARY,
	PRIORITY_DEBUG_FILE,
	PRIORITY_LIBRARY_DEBUG_FILE
};

/* A binary or one of its debug files, held open until it has been copied. */
struct unwritten_file {
	char *name, *path; /* The name of the copy, and the path of the original. */
	char *image_key;   /* Identifies the binary on disk. A debug file has its binary's key. */
	char *hash;	   /* The binary's SHA-256, once the writer has found it. */
	int fd;
	enum copy_priority priority;
	uint64_t size;
	struct timespec modified; /* Zero if the file was overwritten after it had been mapped. */
};

/* A module of a window, and a file on disk from which its code was mapped. */
struct module_file {
	struct module *module;
	char *image_key;
};

struct unwritten_window {
	struct window_file window;
	/* The writer packs `profile` into `content`. A window that has neither was lost. */
	struct profile *profile;
	GBytes *content;
	GArray *module_files;
	uint64_t lost_before; /* The number of earlier windows whose loss this one records. */
};

struct batch {
	struct config *config;
	int64_t end, steady_end; /* In seconds, by the wall clock and by CLOCK_BOOTTIME. */
	GQueue windows;		 /* Of struct unwritten_window. */
	GHashTable *files;	 /* Of struct unwritten_file. It owns its keys. */
	GPtrArray *open;	 /* The series that still have an open window. */
};

/* Even an empty batch puts its configuration in force, and applies the store's limits. */
struct batch *batch_new(struct config *config);
void batch_free(struct batch *batch);
DEFINE_OWNED(batch, batch_free)

/*
 * Takes over `profile`, and adds those of `images` that exports will need. `last_run` is when the
 * window's last process ended, in seconds since 1970.
 */
void batch_add_window(struct batch *batch, const char *unit, const char *build_id,
		      struct profile *profile, GPtrArray *images, int64_t last_run);

/* Every batch must name all the windows that stay open, so that a crash is recorded as a gap. */
void batch_add_open_window(struct batch *batch, const char *unit, const char *build_id);

/* Adds the binary and its debug files, and keeps them open. */
void batch_add_binary(struct batch *batch, const struct image *image, bool is_main);

void unwritten_window_free(struct unwritten_window *window);
void unwritten_file_free(struct unwritten_file *file);
