/*
 * A stored profile, as its path describes it. The same path serves on disk and in S3:
 *   UNIT/BUILD_ID/20260301T120000Z_600s_17-17.bpfprof
 * The name gives the end, the length, and the range of windows that the file holds, numbered within
 * their folder. The end comes first so that an S3 listing can start at a time.
 */
#pragma once

#include "base/array.h"
#include "base/units.h"

#define WINDOW_SUFFIX ".bpfprof"

struct window_file {
	char *path; /* A file, or an object's key. */
	char *unit, *build_id;
	int64_t start, end; /* In seconds since 1970. */
	uint64_t first, last;
	uint64_t size;
	bool is_pending; /* It is still to be uploaded. */
	/* It was merged into another file, but a crash kept it from being removed. */
	bool is_superseded;
	bool is_unreadable;
};

/* NULL unless the path ends in the form above. A tag may follow the range. */
struct window_file *window_file_parse(const char *path);
void window_file_free(struct window_file *window);

/* An array that owns its windows. */
GPtrArray *windows_new(void);

/* By unit, build id and number; a file comes before those that it supersedes. */
void windows_sort(GPtrArray *windows);
void windows_sort_by_end(GPtrArray *windows);

/*
 * A series is the windows of one unit and build. Returns the index just past the series that has
 * the window at `index`.
 */
unsigned windows_series_end(const GPtrArray *windows, unsigned index);

char *window_folder(const char *unit, const char *build_id);
char *window_name(const struct window_file *window, const char *tag);

struct short_text window_stamp(int64_t time); /* 20260301T120000Z */

/* Whether it has the form that binary_id() gives, which is also safe as a file's name. */
bool is_build_id(const char *text);

/* What --unit, --build-id, --since and --until choose. */
struct selection {
	const char *unit;     /* A glob, or NULL. */
	const char *build_id; /* The start of one, or NULL. */
	int64_t since;	      /* Windows that ended later; 0 for all. */
	int64_t until;	      /* Windows that ended no later; 0 for all. */
};

static inline bool selection_ends_before(const struct selection *selection,
					 const struct window_file *window)
{
	return selection->until && selection->until < window->end;
}

bool selection_has_series(const struct selection *selection, const struct window_file *window);
bool selection_has(const struct selection *selection, const struct window_file *window);

/*
 * If the sorted windows are all of one unit, keeps only the build that ran last. If several ended
 * together, it keeps the one whose last window is largest. Returns whether it dropped any.
 */
bool windows_keep_current_build(GPtrArray *windows);
