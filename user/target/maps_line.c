#include "target/maps_line.h"

#include <inttypes.h>
#include <stdio.h>

bool maps_line_parse(const char *text, struct maps_line *line)
{
	char access[5];
	int path_start = 0;

	if (sscanf(text, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &line->start,
		   &line->end, access, &line->offset, &path_start) != 4 ||
	    path_start == 0 || strlen(access) != 4)
		return false;
	line->is_executable = access[2] == 'x';
	line->is_private_read_only = access[1] != 'w' && access[3] == 'p';
	line->path = text + path_start;
	return true;
}

GArray *maps_lines_parse(char *text)
{
	GArray *lines = array_new(struct maps_line);

	for (char *rest = text, *next; (next = strsep(&rest, "\n"));) {
		struct maps_line line;

		if (maps_line_parse(next, &line))
			g_array_append_val(lines, line);
	}
	return lines;
}
