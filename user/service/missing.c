/*
 * Each line of the file has a number of windows and the name of a series. Lines of the same series
 * add up.
 */
#include "service/missing.h"

#include "base/array.h"
#include "base/input.h"
#include "base/output.h"
#include "service/store.h"

#define FILE_SIZE_LIMIT (16 << 20)

struct missing {
	char *store, *path;
	GHashTable *counts; /* By series. */
	char *saved;	    /* What the file holds; NULL if that is not known. */
};

static uint64_t count_of(const struct missing *missing, const char *series)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(missing->counts, series));
}

void missing_add(struct missing *missing, const char *series, uint64_t windows)
{
	g_hash_table_insert(missing->counts, g_strdup(series),
			    GSIZE_TO_POINTER(count_of(missing, series) + windows));
}

uint64_t missing_take(struct missing *missing, const char *series)
{
	uint64_t count = count_of(missing, series);

	g_hash_table_remove(missing->counts, series);
	return count;
}

/*
 * A series that has no window in the store cannot have a gap, so it is dropped to keep the file
 * small.
 */
static void parse_line(struct missing *missing, char *line)
{
	char *rest;
	uint64_t count = g_ascii_strtoull(line, &rest, 10);
	const char *series = g_strstrip(rest);
	g_autofree char *folder = g_build_filename(missing->store, "profiles", series, NULL);

	if (count && *series && g_file_test(folder, G_FILE_TEST_IS_DIR))
		missing_add(missing, series, count);
}

struct missing *missing_open(const char *store)
{
	struct missing *missing = g_new(struct missing, 1);

	missing->store = g_strdup(store);
	missing->path = g_build_filename(store, "missing", NULL);
	missing->counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	g_autoptr(GBytes) content = input_read(missing->path, FILE_SIZE_LIMIT, NULL);
	size_t size = 0;
	const char *text = content ? g_bytes_get_data(content, &size) : NULL;
	missing->saved = g_strndup(text ?: "", size);

	g_auto(GStrv) lines = g_strsplit(missing->saved, "\n", -1);
	for (char **line = lines; *line; line++)
		parse_line(missing, *line);
	return missing;
}

static void append_line(void *series, void *count, void *text)
{
	g_string_append_printf(text, "%zu %s\n", GPOINTER_TO_SIZE(count), (char *)series);
}

bool missing_save(struct missing *missing, const GPtrArray *open, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_hash_table_foreach(missing->counts, append_line, text);
	pointers_for_each(char, series, open)
		append_line(series, GSIZE_TO_POINTER(1), text);
	if (g_strcmp0(text->str, missing->saved) == 0)
		return true;
	if (text->len > 0 && !store_check_room(missing->store, text->len, error))
		return false;
	g_clear_pointer(&missing->saved, g_free);

	owned(output) output = output_open(missing->path, OUTPUT_EXPORT, NULL);
	if (!output || !output_commit(output, text->str, text->len, NULL))
		return fail(error, "cannot write %s: %m", missing->path);
	missing->saved = g_strdup(text->str);
	return true;
}

void missing_free(struct missing *missing)
{
	g_hash_table_unref(missing->counts);
	g_free(missing->saved);
	g_free(missing->path);
	g_free(missing->store);
	g_free(missing);
}
