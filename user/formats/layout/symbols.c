#include "formats/layout/symbols.h"

#include "base/text.h"
#include "binary/sections.h"
#include "formats/bolt/input.h"

struct symbols {
	GHashTable *lists;  /* From a function to its names. */
	GHashTable *owners; /* From a name to its function, or to NULL if several have it. */
	GPtrArray *no_names;
};

static bool is_plain_word(const char *name)
{
	for (const char *at = name; *at; at++) {
		if (!g_ascii_isalnum(*at) && !strchr("_.$", *at) && (uint8_t)*at < 0x80)
			return false;
	}
	return *name;
}

static void add_name(const char *symbol, const struct function *function, void *data)
{
	struct symbols *symbols = data;
	/* A version, as in f@@V2, is no part of the name in an object file. */
	g_autofree char *name = g_strndup(symbol, strcspn(symbol, "@"));

	if (!function || function->is_unnamed || function->is_plt_stub || !is_plain_word(name))
		return;
	if (!g_hash_table_contains(symbols->lists, function))
		g_hash_table_insert(symbols->lists, (void *)function,
				    g_ptr_array_new_with_free_func(g_free));
	bool is_shared = symbols_have(symbols, name) &&
			 g_hash_table_lookup(symbols->owners, name) != function;
	g_hash_table_insert(symbols->owners, name, is_shared ? NULL : (void *)function);
	g_ptr_array_add(symbols_of(symbols, function), g_steal_pointer(&name));
}

struct symbols *symbols_new(struct binary *binary, GError **error)
{
	if (bolt_has_rewritten(binary))
		return fail_null(error,
				 "BOLT has rewritten %s, so its functions are not the linker's; "
				 "profile the original, or use bpfprof optimize",
				 binary_path(binary));
	if (!section_named(binary_elf(binary), ".symtab", NULL) &&
	    !section_named(binary_debug_elf(binary), ".symtab", NULL))
		return fail_null(error,
				 "%s is stripped, and this format needs its functions' names; name "
				 "the unstripped file with --binary, or link without -s",
				 binary_path(binary));

	struct symbols *symbols = g_new(struct symbols, 1);
	*symbols = (struct symbols){
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
		g_hash_table_new(g_str_hash, g_str_equal),
		g_ptr_array_new(),
	};
	binary_visit_names(binary, add_name, symbols);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	g_hash_table_unref(symbols->owners);
	g_hash_table_unref(symbols->lists);
	g_ptr_array_unref(symbols->no_names);
	g_free(symbols);
}

GPtrArray *symbols_of(const struct symbols *symbols, const struct function *function)
{
	return g_hash_table_lookup(symbols->lists, function) ?: symbols->no_names;
}

bool symbols_have(const struct symbols *symbols, const char *name)
{
	return g_hash_table_contains(symbols->owners, name);
}

bool symbols_share(const struct symbols *symbols, const char *name)
{
	return symbols_have(symbols, name) && !g_hash_table_lookup(symbols->owners, name);
}

/* -Wl would take each comma in the path for the start of another option. */
char *linker_option(const char *flag, const char *path)
{
	g_autofree char *quoted = text_shell_word(path);

	return g_strconcat(strchr(path, ',') ? "-Xlinker " : "-Wl,", flag, quoted, NULL);
}

void append_line_once(GString *out, GHashTable *seen, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!g_hash_table_contains(seen, line))
		g_string_append_printf(out, "%s\n", line);
	g_hash_table_add(seen, line);
}
