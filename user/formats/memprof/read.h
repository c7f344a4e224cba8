/* Where things are in an indexed MemProf file, versions 0 to 4. */
#pragma once

#include "base/byte_cursor.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "formats/memprof/layout.h"

/* An item of one of the file's hash tables. */
struct memprof_item {
	uint64_t key;
	struct byte_cursor data;
};

struct memprof_file {
	uint64_t version;
	uint8_t schema[MEMPROF_LAST_FIELD]; /* The ids of the fields that each allocation has. */
	size_t schema_size;
	bool has_data_accesses;

	/*
	 * Of struct memprof_item, sorted by key. From version 3 on, frames and stacks are in arrays
	 * instead.
	 */
	GArray *records, *frames, *stacks;
	struct byte_cursor frame_array, stack_array;
};

/* The result borrows the bytes. */
struct memprof_file *memprof_file_parse(const uint8_t *data, size_t size, GError **error);
void memprof_file_free(struct memprof_file *file);
DEFINE_OWNED(memprof_file, memprof_file_free)

/*
 * Takes a stack, or a reference to one, from a record. Its frames, leaf first, replace the content
 * of `frames`, an array of struct memprof_frame.
 */
bool memprof_file_take_stack(const struct memprof_file *file, struct byte_cursor *record,
			     GArray *frames, GError **error);

/*
 * Reads a count, and refuses it unless that many things of `least_size` bytes fit in what is left.
 */
bool memprof_take_count(struct byte_cursor *cursor, unsigned least_size, const char *things,
			uint64_t *count, GError **error);
