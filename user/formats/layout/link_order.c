/* An order of functions for a linker. lld takes symbols; gold and GNU ld take sections. */
#include "base/log.h"
#include "flow/infer.h"
#include "formats/format.h"
#include "formats/layout/function_order.h"
#include "formats/layout/symbols.h"

struct settings {
	char *linker;
};

static const struct format_flag flags[] = {
	{"linker", FLAG_TEXT, offsetof(struct settings, linker),
	 "The linker that will read it: lld (the default), gold, or bfd for GNU ld", "NAME"},
	{0},
};

struct linker {
	const char *name;
	const char *flag; /* Hands it the file. */
	bool takes_sections;
	const char *opening, *before_name, *after_name, *closing;
};

static const struct linker linkers[] = {
	{"lld", "--symbol-ordering-file=", false, "", "", "", ""},
	{"gold", "--section-ordering-file=", true, "", "", "", ""},
	{"bfd", "--script=", true, "SECTIONS {\n  .text.hot : {\n", "    *(\"", "\")",
	 "  }\n} INSERT BEFORE .text;\n"},
};

struct writer {
	const struct linker *linker;
	const struct symbols *symbols;
	GHashTable *lines;
	GString *out;
};

/* Takes the names of the linkers' programs too, such as ld.gold and ld. */
static const struct linker *choose_linker(const struct settings *settings, GError **error)
{
	g_autofree char *given = g_strstrip(g_ascii_strdown(settings->linker ?: "lld", -1));
	const char *name = g_str_has_prefix(given, "ld.") ? given + strlen("ld.")
			   : strcmp(given, "ld") == 0	  ? "bfd"
							  : given;

	for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++) {
		if (strcmp(name, linkers[i].name) == 0)
			return &linkers[i];
	}
	fail_usage(error, "there is no order for the linker '%s'; choose lld, gold or bfd",
		   settings->linker);
	return NULL;
}

static void write_line(const struct writer *writer, const char *prefix, const char *name)
{
	append_line_once(writer->out, writer->lines, "%s%s%s%s", writer->linker->before_name,
			 prefix, name, writer->linker->after_name);
}

/*
 * A compiler names a function's section after the function, with a prefix that says how hot it took
 * the function to be. The linked binary does not show which prefix that was, so all are written.
 */
static void write_sections(const struct writer *writer, const char *name)
{
	static const char *const prefixes[] = {".text.", ".text.hot.", ".text.startup.",
					       ".text.exit."};

	if (g_str_has_suffix(name, COLD_SUFFIX)) {
		g_autofree char *whole = g_strndup(name, strlen(name) - strlen(COLD_SUFFIX));

		write_line(writer, ".text.unlikely.", whole);
		write_line(writer, ".text.split.", whole);
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		write_line(writer, prefixes[i], name);

	/* If the function has a cold part, this section holds that part and not the function. */
	g_autofree char *cold_part = g_strconcat(name, COLD_SUFFIX, NULL);
	if (!symbols_have(writer->symbols, cold_part))
		write_line(writer, ".text.unlikely.", name);
}

static GPtrArray *order_functions(struct flow *flow)
{
	owned(function_order) order = function_order_new(flow);

	pointers_for_each(const struct function, function, flow_functions(flow)) {
		owned(function_flow) counts = function_flow_new(flow, function);

		function_flow_infer(flow, counts, UNSEEN_IF_NEEDED);
		function_order_add(order, counts);
	}
	return function_order_finish(order);
}

static bool write_link_order(const struct export_job *job, GString *out, GError **error)
{
	const struct linker *linker = choose_linker(job->settings, error);
	owned(symbols) symbols = linker ? symbols_new(flow_binary(job->flow), error) : NULL;

	if (!symbols)
		return false;

	g_autoptr(GPtrArray) functions = order_functions(job->flow);
	g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	const struct writer writer = {linker, symbols, lines, out};

	g_string_append(out, linker->opening);
	pointers_for_each(const struct function, function, functions) {
		/* A compiler names the section after just one alias, so each is written. */
		pointers_for_each(const char, name, symbols_of(symbols, function)) {
			if (linker->takes_sections)
				write_sections(&writer, name);
			else
				write_line(&writer, "", name);
		}
	}
	g_string_append(out, linker->closing);
	return g_hash_table_size(lines) > 0 ||
	       fail(error,
		    "the profile shows no named function of %s running; capture for longer, while "
		    "it is busy, or choose another file with --module",
		    flow_module(job->flow)->path);
}

/* A linker ignores the order without a word if functions have no sections of their own. */
static void explain_use(const struct export_job *job, const char *path)
{
	const struct linker *linker = choose_linker(job->settings, NULL);
	g_autofree char *option = linker_option(linker->flag, path);

	log_info("compile with -ffunction-sections, and link with -fuse-ld=%s %s", linker->name,
		 option);
}

const struct format link_order_format = {
	.name = "link-order",
	.summary = "An order of functions, for lld, gold or GNU ld",
	.flags = flags,
	.settings_size = sizeof(struct settings),
	.needs_binary = true,
	.write = write_link_order,
	.explain_use = explain_use,
};
