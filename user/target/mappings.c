#include "target/mappings.h"

#include <string.h>

#include "target/loader.h"
#include "target/process.h"

struct scan {
	pid_t pid, thread;
	char *executable;
	GArray *lines;
	struct image **generated;
};

static void mapping_clear(void *mapping)
{
	image_unref(((struct mapping *)mapping)->image);
}

GArray *mappings_new(void)
{
	GArray *mappings = array_new(struct mapping);

	g_array_set_clear_func(mappings, mapping_clear);
	return mappings;
}

void mappings_append(GArray *mappings, const struct mapping *mapping)
{
	image_ref(mapping->image);
	g_array_append_vals(mappings, mapping, 1);
}

const struct mapping *mappings_find(GArray *mappings, uint64_t address)
{
	size_t rank = array_rank(mappings, address);
	const struct mapping *mapping =
		rank ? &g_array_index(mappings, struct mapping, rank - 1) : NULL;

	return mapping && address < mapping->end ? mapping : NULL;
}

static bool map_file(const struct scan *scan, const struct maps_line *line, struct mapping *mapping)
{
	if (line->path[0] != '/')
		return false;

	/* A newline is the only character that the kernel escapes in these paths. */
	g_autoptr(GString) path = g_string_new(line->path);
	g_string_replace(path, "\\012", "\n", 0);

	owned(image) image = image_of_mapping(scan->thread, line->start, line->end, path->str);
	if (!image || !image_bias(image, line->start, line->end, line->offset, line->is_executable,
				  &mapping->bias))
		return false;
	mapping->image = g_steal_pointer(&image);
	mapping->is_main = g_strcmp0(path->str, scan->executable) == 0;
	return true;
}

/*
 * Recognizes code that a program has copied onto huge pages. It is anonymous memory now, but keeps
 * its addresses between the other segments of its file.
 */
static bool map_moved_code(const struct scan *scan, size_t index, struct mapping *mapping)
{
	const size_t neighbours[] = {index - 1, index + 1};

	for (size_t i = 0; i < G_N_ELEMENTS(neighbours); i++) {
		uint64_t start, end;

		if (neighbours[i] >= scan->lines->len ||
		    !map_file(scan, &g_array_index(scan->lines, struct maps_line, neighbours[i]),
			      mapping))
			continue;
		binary_code_range(mapping->image->binary, &start, &end);
		if (mapping->start < end + mapping->bias && start + mapping->bias < mapping->end)
			return true;
		g_clear_pointer(&mapping->image, image_unref);
	}
	return false;
}

static struct mapping identify(const struct scan *scan, size_t index)
{
	const struct maps_line *line = &g_array_index(scan->lines, struct maps_line, index);
	struct mapping mapping = {.start = line->start, .end = line->end};

	if (strcmp(line->path, "[vdso]") == 0) {
		mapping.image = image_of_vdso();
		mapping.bias = line->start;
	} else if (line->path[0] == '[' && !g_str_has_prefix(line->path, "[anon")) {
		/* [uprobes], [vsyscall] or an executable stack. */
	} else if (map_file(scan, line, &mapping)) {
		mapping.is_copy = !line->is_private_read_only;
	} else if (map_moved_code(scan, index, &mapping)) {
		mapping.is_copy = true;
	} else if (line->path[0] != '/' || g_str_has_suffix(line->path, " (deleted)")) {
		if (!*scan->generated)
			*scan->generated = image_of_generated_code(scan->pid, scan->thread);
		mapping = (struct mapping){line->start, line->end, 0, image_ref(*scan->generated),
					   false,	false};
	}
	return mapping;
}

GArray *mappings_read(pid_t pid, struct image **generated)
{
	pid_t thread = process_live_thread(pid);
	g_autofree char *text = process_file(thread, "maps");
	g_autofree char *link = process_executable_link(thread);
	g_autofree char *executable = g_file_read_link(link, NULL);
	g_autoptr(GArray) lines = maps_lines_parse(text);
	/* A loader that has yet to map its program leaves the process without a main file. */
	const struct scan scan = {pid, thread, is_loader(executable) ? NULL : executable, lines,
				  generated};

	if (lines->len == 0)
		return NULL;

	GArray *mappings = mappings_new();
	for (size_t i = 0; i < lines->len; i++) {
		if (!g_array_index(lines, struct maps_line, i).is_executable)
			continue;

		struct mapping mapping = identify(&scan, i);
		if (mapping.image)
			g_array_append_val(mappings, mapping);
	}
	return mappings;
}
