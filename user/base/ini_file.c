#include "base/ini_file.h"

#include <string.h>

#include "base/input.h"

#define FILE_SIZE_LIMIT (1 << 20)
#define LINE_SIZE_LIMIT (16 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* Text that is pasted from a web page often has these in place of spaces. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define SYNTAX_ERROR "expected 'key = value' or '[section]'"
#define ANY_SECTION "any"

struct reader {
	unsigned line;
	char *section;
	ini_visitor *visit;
	void *data;
};

/* A # or ; inside a word, as in a path, does not start a comment. */
static char *without_comment(char *line)
{
	for (char *at = line; (at = strpbrk(at, "#;")); at++) {
		if (at == line || g_ascii_isspace(at[-1]) || (*line == '[' && at[-1] == ']')) {
			*at = '\0';
			break;
		}
	}
	return g_strchomp(line);
}

/*
 * GKeyFile is given one line at a time, because it reports neither line numbers nor repeated keys.
 */
static GKeyFile *parse(const char *text)
{
	g_autoptr(GKeyFile) file = g_key_file_new();

	return g_key_file_load_from_data(file, text, -1, G_KEY_FILE_KEEP_TRANSLATIONS, NULL)
		       ? g_steal_pointer(&file)
		       : NULL;
}

static bool read_heading(struct reader *reader, char *line, GError **error)
{
	g_autoptr(GKeyFile) file = parse(g_strdelimit(line, "\t", ' '));

	if (!file)
		return fail(error, SYNTAX_ERROR);
	g_free(reader->section);
	reader->section = g_strstrip(g_key_file_get_start_group(file));
	return reader->visit(reader->data, reader->line, reader->section, NULL, NULL, error);
}

static bool read_setting(struct reader *reader, char *line, GError **error)
{
	char *separator = strpbrk(line, "=:");

	if (separator)
		*separator = '=';

	g_autofree char *text = g_strconcat("[" ANY_SECTION "]\n", line, NULL);
	g_autoptr(GKeyFile) file = parse(text);
	g_auto(GStrv) keys = file ? g_key_file_get_keys(file, ANY_SECTION, NULL, NULL) : NULL;
	if (!keys || !*keys)
		return fail(error, SYNTAX_ERROR);

	g_autofree char *value = g_key_file_get_value(file, ANY_SECTION, *keys, NULL);
	return reader->visit(reader->data, reader->line, reader->section ?: "", *keys, value,
			     error);
}

static bool read_line(struct reader *reader, char *line, GError **error)
{
	reader->line++;
	if (strlen(line) > LINE_SIZE_LIMIT)
		return fail(error, "the line has over %d bytes; shorten it", LINE_SIZE_LIMIT);
	line = without_comment(g_strchug(line));
	return !*line || (*line == '[' ? read_heading : read_setting)(reader, line, error);
}

bool ini_file_read(const char *path, ini_visitor *visit, void *data, GError **error)
{
	g_autoptr(GBytes) content = input_read(path, FILE_SIZE_LIMIT, error);
	if (!content)
		return false;

	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);
	g_autoptr(GString) text = g_string_new_len(bytes, size);
	if (strlen(text->str) < size)
		return fail(error, "%s is not UTF-8 text; save it as that", path);

	/*
	 * They are overwritten in place, since a shorter replacement would move the rest of the
	 * text each time.
	 */
	for (char *at = text->str; (at = strstr(at, NO_BREAK_SPACE));)
		memset(at, ' ', strlen(NO_BREAK_SPACE));
	if (g_str_has_prefix(text->str, BYTE_ORDER_MARK))
		g_string_erase(text, 0, strlen(BYTE_ORDER_MARK));

	struct reader reader = {.visit = visit, .data = data};
	const char *line_end = strchr(text->str, '\n') ? "\n" : "\r";
	GError *cause = NULL;

	for (char *rest = text->str; rest && read_line(&reader, strsep(&rest, line_end), &cause);)
		continue;
	g_free(reader.section);
	if (!cause)
		return true;
	/* A bad value in a file is not a usage error, so the exit status is 1. */
	cause->code = EXIT_FAILED;
	g_propagate_prefixed_error(error, cause, "%s:%u: ", path, reader.line);
	return false;
}
