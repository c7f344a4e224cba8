#include "base/ini_file.h"

#include <ini.h>
#include <string.h>

#include "base/input.h"

#define FILE_SIZE_LIMIT (1 << 20)
#define LINE_SIZE_LIMIT (16 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* What text from a web page has for spaces. */
#define SYNTAX_ERROR "expected 'key = value' or '[section]'"

struct reader {
	char *rest;
	const char *line_end;
	unsigned line;
	bool is_at_heading, has_marked_heading;
	ini_visitor *visit;
	void *data;
	GError *error;
};

/* inih tells of a section only along with a key, so each heading is followed by an empty one. */
static char *next_line(char *buffer, int size, void *data)
{
	struct reader *reader = data;

	if (reader->error)
		return NULL;
	reader->has_marked_heading = reader->is_at_heading;
	reader->is_at_heading = false;
	if (reader->has_marked_heading) {
		g_strlcpy(buffer, "=", size);
		return buffer;
	}
	if (!reader->rest)
		return NULL;

	const char *line = g_strstrip(strsep(&reader->rest, reader->line_end));
	reader->line++;
	if (g_strlcpy(buffer, line, size) >= (size_t)size)
		return fail_null(&reader->error, "the line has over %d bytes; shorten it", size);
	reader->is_at_heading = *line == '[';
	/* inih would go on after these, and count our added lines when it names them. */
	if (!strchr("#;", *line) &&
	    !g_regex_match_simple("^(\\[[^]#;]*\\]\\s*([#;]|$)|[^[=:#;][^=:#;]*[=:])", line,
				  G_REGEX_RAW, 0))
		return fail_null(&reader->error, SYNTAX_ERROR);
	return buffer;
}

static int handle(void *data, const char *section, const char *key, const char *value)
{
	struct reader *reader = data;
	g_autofree char *heading = g_strstrip(g_strdup(section));
	bool is_heading = reader->has_marked_heading;

	return reader->visit(reader->data, reader->line, heading, is_heading ? NULL : key,
			     is_heading ? NULL : value, &reader->error);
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

	/* Overwritten in place, as a replacement would move the rest each time. */
	for (char *at = text->str; (at = strstr(at, NO_BREAK_SPACE));)
		memset(at, ' ', strlen(NO_BREAK_SPACE));

	struct reader reader = {
		.rest = text->str + (g_str_has_prefix(text->str, BYTE_ORDER_MARK)
					     ? strlen(BYTE_ORDER_MARK)
					     : 0),
		.line_end = strchr(text->str, '\n') ? "\n" : "\r",
		.visit = visit,
		.data = data,
	};
	ini_max_line = LINE_SIZE_LIMIT;
	ini_inline_comment_prefixes = ";#";
	if (ini_parse_stream(next_line, &reader, handle, &reader) != 0 && !reader.error)
		fail(&reader.error, SYNTAX_ERROR);
	if (!reader.error)
		return true;
	/* A bad value in a file is no mistake in the command line. */
	reader.error->code = EXIT_FAILED;
	g_propagate_prefixed_error(error, reader.error, "%s:%u: ", path, reader.line);
	return false;
}
