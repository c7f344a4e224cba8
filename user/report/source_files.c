#include "report/source_files.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/input.h"

#define LARGEST_SOURCE (32 << 20)
#define LONGEST_LINE 400

struct source_files {
	/* Maps a path to a GPtrArray of lines, which is empty if it was unreadable. */
	GHashTable *lines;
};

struct source_files *source_files_new(void)
{
	struct source_files *files = g_new(struct source_files, 1);

	files->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					     (GDestroyNotify)g_ptr_array_unref);
	return files;
}

void source_files_free(struct source_files *files)
{
	g_hash_table_unref(files->lines);
	g_free(files);
}

/*
 * A target's DWARF can name any file, such as /etc/shadow, and reports are passed around. So only
 * files with the suffix of source code are read.
 */
static bool is_source(const char *resolved)
{
	static const char *const suffixes[] = {"c",   "cc",  "cpp", "cxx", "c++", "h",	 "hh",
					       "hpp", "hxx", "inc", "inl", "ipp", "tcc", "def",
					       "s",   "asm", "rs",  "go",  "zig", "d",	 "f",
					       "f90", "y",   "l",   NULL};
	const char *dot = strrchr(resolved, '.');
	g_autofree char *suffix = g_ascii_strdown(dot ? dot + 1 : "", -1);

	return g_strv_contains(suffixes, suffix) && g_file_test(resolved, G_FILE_TEST_IS_REGULAR);
}

static GPtrArray *read_lines(const char *path)
{
	g_autofree char *resolved = realpath(path, NULL);
	g_autoptr(GBytes) content =
		resolved && is_source(resolved) ? input_read(resolved, LARGEST_SOURCE, NULL) : NULL;
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	size_t size = 0;
	const char *text = content ? g_bytes_get_data(content, &size) : NULL;

	for (size_t start = 0; start < size;) {
		const char *line = text + start, *end = memchr(line, '\n', size - start);
		size_t length = end ? (size_t)(end - line) : size - start;

		g_ptr_array_add(lines,
				g_strstrip(g_strdelimit(g_strndup(line, MIN(length, LONGEST_LINE)),
							"\t", ' ')));
		start += length + 1;
	}
	return lines;
}

const char *source_files_line(struct source_files *files, const char *path, uint32_t number)
{
	GPtrArray *lines = g_hash_table_lookup(files->lines, path);

	if (!lines) {
		lines = read_lines(path);
		g_hash_table_insert(files->lines, g_strdup(path), lines);
	}
	return number >= 1 && number <= lines->len ? lines->pdata[number - 1] : NULL;
}
