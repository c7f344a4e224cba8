#include "report/terminal.h"

#include <signal.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define INDENT "  "
#define USUAL_WIDTH 80
#define WIDEST_PROSE 100
#define ELLIPSIS ".."

struct terminal terminal_open(FILE *out)
{
	const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR");
	bool is_terminal = isatty(fileno(out));
	guint64 width = 0;
	struct winsize size;

	if (!(columns && g_ascii_string_to_unsigned(columns, 10, 1, G_MAXUINT16, &width, NULL)) &&
	    is_terminal)
		width = ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
										  : USUAL_WIDTH;
	return (struct terminal){
		.out = out,
		.width = width ? MAX(width, NARROWEST_TERMINAL) : 0,
		.has_colour = is_terminal && !(no_colour && *no_colour) &&
			      g_strcmp0(getenv("TERM"), "dumb") != 0,
	};
}

static volatile sig_atomic_t reader_left;

static void note_closed_pipe(int signal G_GNUC_UNUSED)
{
	reader_left = true;
}

void stdout_begin(void)
{
	signal(SIGPIPE, note_closed_pipe);
}

void stdout_end(void)
{
	fflush(stdout);
	if (reader_left) {
		__fpurge(stdout);
		clearerr(stdout);
	}
}

enum style heat_style(double share)
{
	return share >= 0.05 ? STYLE_HOT : share >= 0.01 ? STYLE_WARM : STYLE_PLAIN;
}

const char *style_start(const struct terminal *terminal, enum style style)
{
	static const char *const codes[] = {
		[STYLE_PLAIN] = "",	  [STYLE_BOLD] = "\033[1m",  [STYLE_DIM] = "\033[2m",
		[STYLE_HOT] = "\033[31m", [STYLE_WARM] = "\033[33m", [STYLE_COLD] = "\033[36m",
	};

	return terminal->has_colour ? codes[style] : "";
}

const char *style_end(const struct terminal *terminal, enum style style)
{
	return terminal->has_colour && style != STYLE_PLAIN ? "\033[0m" : "";
}

static unsigned character_width(const char *at)
{
	gunichar character = g_utf8_get_char(at);

	if (character < 0x80)
		return 1;
	return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

unsigned text_width(const char *text)
{
	unsigned width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

/* Where the text must end to take at most `width` columns. */
static const char *skip_columns(const char *text, unsigned width)
{
	for (; *text && character_width(text) <= width; text = g_utf8_next_char(text))
		width -= character_width(text);
	return text;
}

/*
 * Removes what is inside each outermost pair of brackets. If the brackets do not pair up, as in
 * operator<, it removes nothing.
 */
static char *empty_brackets(const char *text, char open, char close)
{
	g_autoptr(GString) result = g_string_new(NULL);
	unsigned depth = 0;

	for (const char *at = text; *at; at++) {
		depth -= *at == close && depth > 0;
		if (depth == 0)
			g_string_append_c(result, *at);
		if (*at == open && depth++ == 0 && at[1] != close)
			g_string_append(result, ELLIPSIS);
	}
	return g_strdup(depth == 0 && result->len < strlen(text) ? result->str : text);
}

/* Cuts out the middle, as the namespace at the start and the name at the end both matter. */
static char *cut_middle(const char *text, unsigned width)
{
	unsigned room = saturating_subtract(width, strlen(ELLIPSIS)), head = room / 3;
	const char *tail = skip_columns(text, text_width(text) - (room - head));

	if (text_width(tail) > room - head)
		tail = g_utf8_next_char(tail);
	return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(skip_columns(text, head) - text), text,
			       tail);
}

/*
 * Drops the return type and outer scopes. Returns NULL if the rest is still too wide, or too short
 * to recognize.
 */
static char *cut_scopes(const char *text, unsigned width)
{
	unsigned room = saturating_subtract(width, strlen(ELLIPSIS));
	const char *scope = strstr(skip_columns(text, text_width(text) - room), "::");

	return scope && text_width(scope) <= room && text_width(scope) >= room * 2 / 3
		       ? g_strconcat(ELLIPSIS, scope, NULL)
		       : NULL;
}

/* A suffix such as " [clone .isra.0]" says less than the name before it. */
static char *empty_clone_suffix(const char *text)
{
	const char *start = strstr(text, " [clone ");
	const char *end = start ? strchr(start, ']') : NULL;

	return end ? g_strdup_printf("%.*s [" ELLIPSIS "%s", (int)(start - text), text, end)
		   : g_strdup(text);
}

char *text_fit(const char *text, unsigned width)
{
	if (text_width(text) <= width)
		return g_strdup(text);

	g_autofree char *without_parameters = empty_brackets(text, '(', ')');
	if (text_width(without_parameters) <= width)
		return g_steal_pointer(&without_parameters);

	g_autofree char *bare = empty_brackets(without_parameters, '<', '>');
	if (text_width(bare) <= width)
		return g_steal_pointer(&bare);

	g_autofree char *barest = empty_clone_suffix(bare);
	if (text_width(barest) <= width)
		return g_steal_pointer(&barest);
	return cut_scopes(barest, width) ?: cut_middle(barest, width);
}

char *text_cut(const char *text, unsigned width)
{
	if (text_width(text) <= width)
		return g_strdup(text);

	const char *end = skip_columns(text, saturating_subtract(width, strlen(ELLIPSIS)));
	return g_strdup_printf("%.*s" ELLIPSIS, (int)(end - text), text);
}

G_GNUC_PRINTF(5, 0)
/* Lines after the first are indented by `hanging` columns more. */
static void print_wrapped(const struct terminal *terminal, enum style style, const char *indent,
			  unsigned hanging, const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	g_autofree char *text = text_printable(raw);
	unsigned width = MIN(terminal->width ?: WIDEST_PROSE, WIDEST_PROSE) - strlen(indent);

	for (const char *line = text; *line; line += strspn(line, " ")) {
		unsigned more = line > text && hanging < width / 2 ? hanging : 0;
		const char *end = skip_columns(line, width - more);
		const char *space = *end ? memrchr(line, ' ', end + 1 - line) : NULL;

		if (space && space > line)
			end = space;
		else if (!terminal->width)
			end = strchrnul(end, ' ');
		fprintf(terminal->out, "%s%*s%s%.*s%s\n", indent, (int)more, "",
			style_start(terminal, style), (int)(end - line), line,
			style_end(terminal, style));
		line = end;
	}
}

void terminal_title(const struct terminal *terminal, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_wrapped(terminal, STYLE_BOLD, "", 0, format, arguments);
	va_end(arguments);
}

void terminal_heading(const struct terminal *terminal, const char *format, ...)
{
	va_list arguments;

	fputc('\n', terminal->out);
	va_start(arguments, format);
	print_wrapped(terminal, STYLE_BOLD, "", 0, format, arguments);
	va_end(arguments);
}

void terminal_text(const struct terminal *terminal, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_wrapped(terminal, style, INDENT, 0, format, arguments);
	va_end(arguments);
}

G_GNUC_PRINTF(3, 4)
static void print_hanging(const struct terminal *terminal, unsigned hanging, const char *format,
			  ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_wrapped(terminal, STYLE_PLAIN, INDENT, hanging, format, arguments);
	va_end(arguments);
}

void terminal_fact(const struct terminal *terminal, int label_width, const char *label,
		   const char *text)
{
	print_hanging(terminal, label_width, "%-*s%s", label_width, label, text);
}

/*
 * Where a line of a command ends, so that it fits `width` columns if it can. A backslash joins
 * lines anywhere outside quotes, but after a whole word is best.
 */
static const char *end_of_command_line(const char *line, unsigned width)
{
	const char *limit = skip_columns(line, width), *after_word = NULL, *in_word = NULL, *at;
	bool is_quoted = false;

	for (at = line; *at && (at < limit || !in_word); at++) {
		if (*at == '\'')
			is_quoted = !is_quoted;
		else if (!is_quoted && *at == '\\')
			at++;
		if (!is_quoted && *at != '$')
			in_word = at + 1;
		if (!is_quoted && *at == ' ')
			after_word = at + 1;
	}
	return *at ? after_word ?: in_word : at;
}

void terminal_command(const struct terminal *terminal, int label_width, const char *label,
		      const char *command)
{
	unsigned hanging = strlen(INDENT) + label_width, indent = hanging;

	fprintf(terminal->out, INDENT "%-*s", label_width, label);
	for (const char *line = command, *end; *line; line = end) {
		unsigned room = saturating_subtract(terminal->width, indent + strlen("\\"));

		end = terminal->width ? end_of_command_line(line, room) : strchr(line, '\0');
		indent = *end && end[-1] == ' ' ? hanging : 0;
		fprintf(terminal->out, "%.*s%s\n%*s", (int)(end - line), line, *end ? "\\" : "",
			(int)indent, "");
	}
}
