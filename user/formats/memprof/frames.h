/*
 * Turns addresses into frames as clang knows them: a function's GUID, a line offset and a column.
 */
#pragma once

#include "formats/memprof/write.h"
#include "formats/stacks/symbolizer.h"

struct memprof_frames {
	struct symbolizer *symbolizer;
	struct memprof_writer *writer;
	GHashTable *chains;	   /* Caches the frame numbers of each location. */
	GHashTable *names;	   /* From a GUID to a printable name. */
	bool saw_line_tables_only; /* Some debug info did not say where its functions are declared.
				    */
	bool saw_gcc_cpp;
};

/* Borrows the symbolizer and the writer. */
struct memprof_frames *memprof_frames_new(struct symbolizer *symbolizer,
					  struct memprof_writer *writer);
void memprof_frames_free(struct memprof_frames *frames);
DEFINE_OWNED(memprof_frames, memprof_frames_free)

/* Appends the numbers of the frames of the call at `at`, leaf first; none without debug info. */
void memprof_frames_append(struct memprof_frames *frames, location_t at, GArray *stack);
