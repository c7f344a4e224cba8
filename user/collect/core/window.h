/* A profile while it is being captured, with the code that its modules stand for. */
#pragma once

#include "profile/profile.h"
#include "target/mappings.h"

struct window {
	struct profile *profile;
	GPtrArray *images;	/* Module number N has index N - 1. */
	GPtrArray *files;	/* Those images, and any other files that have the same ids. */
	GHashTable *inode_keys; /* Of the images in `files`. */
	GHashTable *notes;	/* From a function's location to why it was not counted. */
	uint64_t started_ns;	/* Monotonic. */
	uint64_t cpu_at_start;
	const struct image *last_image;
	uint32_t last_module;

	/*
	 * A cache for checkpoints, so that each need not look up the functions of all rows again.
	 */
	GHashTable *mentioned; /* From each function of a file, to a location in it. */
	size_t *scanned_rows;  /* By table: the leading rows whose functions are in there. */
	bool is_copy;
};

struct window *window_new(uint64_t cpu_ns);
void window_free(struct window *window);

/*
 * Makes a copy for a checkpoint. It sorts the original's tables, which leaves little to sort the
 * next time.
 */
struct window *window_copy(struct window *window);

/* Moves the window's start to now. */
void window_restart(struct window *window, uint64_t cpu_ns);

/*
 * Adds a process's name and modules, even if nothing in them is counted. `name` and `mappings` may
 * be NULL.
 */
void window_add_process(struct window *window, const char *name, GArray *mappings);

/* Adds the module if it is new. 0 if the profile has no room for it. */
uint32_t window_module(struct window *window, struct image *image);

/* LOCATION_UNKNOWN if the mapping is NULL. */
location_t window_locate(struct window *window, const struct mapping *mapping, uint64_t address);

/* NULL for generated code. `window` is a struct window, so that this can be a callback. */
struct binary *window_binary(uint32_t module, void *window);

void window_add_note(struct window *window, location_t function, const char *note);

/* Names the functions that the tables mention, ends it where `next` starts, and frees it. */
struct profile *window_close(struct window *window, const struct window *next, bool was_sampled);
