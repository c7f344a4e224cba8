#include "base/text.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

char *text_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *printable = g_string_sized_new(strlen(valid));

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (g_unichar_isprint(character))
			g_string_append_unichar(printable, character);
		else if (character <= 0xff)
			g_string_append_printf(printable, "\\x%02x", character);
		else
			g_string_append_printf(printable, "\\u%04x", character);
	}
	return g_string_free(printable, FALSE);
}

char *text_demangle(const char *symbol)
{
	char *demangled = cplus_demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);

	return demangled ? demangled : g_strdup(symbol);
}
