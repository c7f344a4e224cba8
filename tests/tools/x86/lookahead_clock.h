/*
 * The kernel keeps writing the time to its clock pages, and cannot be stopped as other threads can.
 * Those pages are the same in every process, so the interpreter reads a copy of the tool's own.
 */
#pragma once

#include <unistd.h>

#include "../lookahead_builds.h"
#include "target/maps_line.h"
#include "target/process.h"

#define CLOCK_PAGE_SIZE 4096
#define MOST_CLOCK_PAGES 16

struct span {
	uint64_t start, end;
};

static uint8_t clock_copy[MOST_CLOCK_PAGES][CLOCK_PAGE_SIZE];
static const uint8_t *own_clock_pages[MOST_CLOCK_PAGES]; /* NULL for one that cannot be read. */
static struct span vdso;

static inline struct span find_mappings(pid_t pid, const char *prefix)
{
	g_autofree char *maps = process_file(pid, "maps");
	g_auto(GStrv) lines = g_strsplit(maps ?: "", "\n", 0);
	struct span span = {0};

	for (char **line = lines; *line; line++) {
		struct maps_line parsed;

		if (maps_line_parse(*line, &parsed) && g_str_has_prefix(parsed.path, prefix))
			span = (struct span){span.start ?: parsed.start, parsed.end};
	}
	return span;
}

static inline void find_clock_pages(void)
{
	struct span own = find_mappings(getpid(), "[vvar");
	struct span theirs = find_mappings(request->tracee, "[vvar");
	int ends[2];

	if (own.end - own.start > sizeof(clock_copy) || pipe(ends) != 0)
		errx(1, "cannot copy the clock pages");
	/* Touching a page that this machine has no use for would raise a signal. */
	for (unsigned i = 0; i < (own.end - own.start) / CLOCK_PAGE_SIZE; i++) {
		const uint8_t *page = (uint8_t *)own.start + i * CLOCK_PAGE_SIZE;

		own_clock_pages[i] = write(ends[1], page, 1) == 1 ? page : NULL;
	}
	close(ends[0]);
	close(ends[1]);
	memset(clock_copy, 0, sizeof(clock_copy));
	request->copied_start = theirs.start;
	request->copied_end = theirs.end;
	request->copy = (uint64_t)clock_copy;
	vdso = find_mappings(request->tracee, "[vdso");
}

/* Brings the copy up to date, and the lines that a trace has taken from it. True if it changed. */
static inline bool refresh_clock(struct lookahead *la)
{
	bool has_changed = false;

	for (unsigned i = 0; i < MOST_CLOCK_PAGES; i++) {
		if (own_clock_pages[i] &&
		    memcmp(clock_copy[i], own_clock_pages[i], CLOCK_PAGE_SIZE) != 0) {
			memcpy(clock_copy[i], own_clock_pages[i], CLOCK_PAGE_SIZE);
			has_changed = true;
		}
	}
	for (unsigned line = 0; has_changed && line < la->memory.used; line++) {
		uint64_t start = la->memory.lines[line].start;

		if (start >= request->copied_start && start < request->copied_end)
			read_target(&la->memory.pool[line * LINE_SIZE], LINE_SIZE, start);
	}
	return has_changed;
}
