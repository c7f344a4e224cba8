#include "base/text.h"

#include <fnmatch.h>
#include <glib.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define LONGEST_DEMANGLED_NAME 16384

char *text_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *printable = g_string_sized_new(strlen(valid));

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		/*
		 * GLib counts the Unicode line and paragraph separators as printable, but they
		 * would break a line.
		 */
		if (g_unichar_isprint(character) && character != 0x2028 && character != 0x2029)
			g_string_append_unichar(printable, character);
		else if (character <= 0xff)
			g_string_append_printf(printable, "\\x%02x", character);
		else
			g_string_append_printf(printable, "\\u%04x", character);
	}
	return g_string_free(printable, FALSE);
}

char *text_shell_word(const char *word)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-/:,@";
	g_autofree char *printable = text_printable(word);

	if (*word && !word[strspn(word, plain)])
		return g_strdup(word);
	if (strcmp(printable, word) == 0)
		return g_shell_quote(word);

	/* Quotes get octal escapes too, so this stays one word in a shell that lacks $'...'. */
	GString *escaped = g_string_new("$'");
	for (; *word; word++)
		g_string_append_printf(escaped, strchr(plain, *word) ? "%c" : "\\%03o",
				       (unsigned char)*word);
	return g_string_free(g_string_append_c(escaped, '\''), FALSE);
}

struct demangled {
	jmp_buf too_long;
	size_t length;
	char text[LONGEST_DEMANGLED_NAME];
};

/*
 * The length is limited here, because back-references let a short symbol expand to terabytes, and
 * libiberty has no limit of its own.
 */
static void append_piece(const char *piece, size_t length, void *data)
{
	struct demangled *name = data;

	if (length > sizeof(name->text) - name->length)
		longjmp(name->too_long, 1);
	memcpy(name->text + name->length, piece, length);
	name->length += length;
}

static char *demangle(const char *symbol, int options)
{
	/* Rust comes first, since its older symbols are valid C++ too. */
	static int (*const demanglers[])(const char *, int, demangle_callbackref, void *) = {
		rust_demangle_callback, cplus_demangle_v3_callback};
	struct demangled name;

	if (setjmp(name.too_long))
		return g_strdup(symbol);
	for (size_t i = 0; i < G_N_ELEMENTS(demanglers); i++) {
		name.length = 0;
		if (demanglers[i](symbol, options, append_piece, &name))
			return g_strndup(name.text, name.length);
	}
	return g_strdup(symbol);
}

char *text_demangle(const char *symbol)
{
	const char *suffix = strchrnul(symbol, '@');
	g_autofree char *mangled = g_strndup(symbol, suffix - symbol);
	g_autofree char *name = demangle(mangled, DMGL_PARAMS | DMGL_ANSI);

	return g_strconcat(name, suffix, NULL);
}

char *text_bare_name(const char *symbol)
{
	return demangle(symbol, DMGL_ANSI);
}

static char *without_version(const char *symbol)
{
	/* The pattern is strict because names of JIT code are free text, and may contain an @. */
	static const char pattern[] = "^[\\w.$]+@@?(?!PLT$)[A-Za-z][\\w.]*$";
	bool has_version =
		strchr(symbol, '@') && g_regex_match_simple(pattern, symbol, G_REGEX_RAW, 0);

	return g_strndup(symbol, has_version ? strcspn(symbol, "@") : strlen(symbol));
}

char *text_plain_name(const char *symbol)
{
	g_autofree char *mangled = without_version(symbol);

	return text_demangle(mangled);
}

static bool matches_any(const char *const *globs, const char *name)
{
	/* C++ names often contain * and [], so a glob is also compared literally. */
	for (; *globs; globs++) {
		if (strcmp(*globs, name) == 0 || fnmatch(*globs, name, 0) == 0)
			return true;
	}
	return false;
}

bool text_symbol_matches(const char *const *globs, const char *symbol)
{
	if (matches_any(globs, symbol))
		return true;

	g_autofree char *full = text_demangle(symbol), *bare = text_bare_name(symbol);
	g_autofree char *plain = without_version(symbol);
	return matches_any(globs, full) || matches_any(globs, bare) ||
	       (strcmp(plain, symbol) != 0 && text_symbol_matches(globs, plain));
}
