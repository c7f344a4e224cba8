/* The text of /proc/PID/maps. */
#pragma once

#include "base/array.h"

/* One line of /proc/PID/maps. */
struct maps_line {
	uint64_t start, end, offset;
	bool is_executable, is_private_read_only;
	const char *path; /* Points into the line. */
};

bool maps_line_parse(const char *text, struct maps_line *line);

/* Of struct maps_line. They point into `text`, which is cut into lines, and may be NULL. */
GArray *maps_lines_parse(char *text);
