#include "formats/bolt/rewrite.h"

#include <string.h>

#include "base/log.h"
#include "formats/bolt/bolt.h"
#include "formats/bolt/input.h"

static const char *const common_flags[] = {"-reorder-functions=cdsort", "-enable-bat",
					   "-dyno-stats", NULL};
/* Without counts for blocks, these would take running code for cold. */
static const char *const block_flags[] = {"-reorder-blocks=ext-tsp", "-split-functions",
					  "-split-all-cold", "-split-eh", NULL};
static const char *const debug_flags[] = {"-update-debug-sections", NULL};

struct binary *bolt_open_original(const struct flow *flow, const char *path, GError **error)
{
	struct binary *profiled = flow_binary(flow);
	const char *name = binary_path(profiled);

	if (!bolt_has_rewritten(profiled)) {
		if (path)
			return fail_null(error, "BOLT did not make %s; leave out --original", name);
		return bolt_require_rewritable(profiled, error) ? binary_open(name, error) : NULL;
	}
	if (!bolt_can_translate(profiled))
		return fail_null(error,
				 "BOLT made %s without -enable-bat, so nothing leads back to the "
				 "original; profile the original instead",
				 name);

	g_autofree char *noted = path ? NULL : bolt_noted_input(profiled);
	if (!path && !noted)
		return fail_null(
			error, "BOLT made %s from a file that has moved; name that with --original",
			name);

	owned(binary) original = binary_open(path ?: noted, error);
	if (!original)
		return NULL;
	if (bolt_has_rewritten(original) ||
	    !bolt_ids_are_related(binary_id(original), binary_id(profiled)))
		return fail_null(error, "%s was not made from %s; name its source with --original",
				 name, binary_path(original));
	return bolt_require_rewritable(original, error) ? g_steal_pointer(&original) : NULL;
}

/* BOLT leads addresses back through the table that it left in the profiled file. */
static GString *translate(struct bolt_tool *tool, struct flow *flow, GError **error)
{
	g_autoptr(GString) branches = g_string_new(NULL);
	const char *fdata = bolt_tool_file(tool, "translated.fdata");

	bolt_write_pre_aggregated(flow, branches);
	if (!flow_require_fit(flow, error) || !bolt_require_content(flow, branches, error))
		return NULL;

	const char *input = bolt_tool_store(tool, "profile.pa", branches, error);
	const char *flags[] = {"-aggregate-only", "-pa", "-p", input, "-o", fdata, NULL};
	g_autofree char *text =
		input ? bolt_tool_convert(tool, binary_path(flow_binary(flow)), flags, fdata, error)
		      : NULL;
	return text ? g_string_new(text) : NULL;
}

static GString *make_fdata(struct bolt_tool *tool, struct flow *flow, GError **error)
{
	if (bolt_has_rewritten(flow_binary(flow)))
		return translate(tool, flow, error);

	g_autoptr(GString) fdata = g_string_new(NULL);
	bolt_write_fdata(flow, fdata);
	return flow_require_fit(flow, error) && bolt_require_content(flow, fdata, error)
		       ? g_steal_pointer(&fdata)
		       : NULL;
}

static bool is_overridden(const char *flag, char *const *own_flags)
{
	const char *name = flag + strspn(flag, "-");
	size_t length = strcspn(name, "=");

	for (; *own_flags; own_flags++) {
		const char *own = *own_flags + strspn(*own_flags, "-");

		if (strcspn(own, "=") == length && strncmp(own, name, length) == 0)
			return true;
	}
	return false;
}

static void add_flags(GStrvBuilder *builder, const char *const *flags, char *const *own_flags)
{
	for (; *flags; flags++) {
		if (!is_overridden(*flags, own_flags))
			g_strv_builder_add(builder, *flags);
	}
}

static void choose_flags(GStrvBuilder *builder, const struct flow *flow,
			 const struct binary *original, char *const *own_flags)
{
	add_flags(builder, common_flags, own_flags);
	if (flow_require_blocks(flow, NULL))
		add_flags(builder, block_flags, own_flags);
	else
		log_warning("the profile has only entry counts, so only functions are reordered; a "
			    "capture with the default options gains more");
	if (bolt_has_debug_info(original))
		add_flags(builder, debug_flags, own_flags);
	g_strv_builder_addv(builder, (const char **)own_flags);
}

/* Appends what the groups of `pattern` find in BOLT's output, arranged as `line` says. */
static void append_finding(GString *out, const char *printed, const char *pattern, const char *line)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(regex, printed, 0, &match))
		return;

	g_autofree char *text = g_match_info_expand_references(match, line, NULL);
	g_string_append_printf(out, "  %s\n", text);
}

static char *summarize(const char *printed)
{
	GString *out = g_string_new("BOLT's estimate, for the work that was profiled:\n");

	append_finding(out, printed, "(\\d+) out of (\\d+) functions in the binary",
		       "functions with a profile  \\1 of \\2");
	append_finding(out, printed,
		       "(\\d+) \\([\\d.]+% of all profiled\\) functions? ha.* invalid",
		       "of them, unusable         \\1");
	append_finding(out, printed, "separates (\\d+) hot bytes from (\\d+) cold",
		       "bytes split off as cold   \\2");
	append_finding(out, printed, ": taken branches \\(([-+=\\d.%]+)\\)",
		       "taken branches            \\1");
	append_finding(out, printed, ": executed instructions \\(([-+=\\d.%]+)\\)",
		       "executed instructions     \\1");
	return g_string_free(out, FALSE);
}

struct rewriting *bolt_rewrite(struct bolt_tool *tool, struct flow *flow, struct binary *original,
			       char *const *own_flags, GError **error)
{
	if (flow_functions(flow)->len == 0 && !flow_require_blocks(flow, error))
		return NULL;

	g_autoptr(GString) fdata = make_fdata(tool, flow, error);
	const char *data = fdata ? bolt_tool_store(tool, "profile.fdata", fdata, error) : NULL;
	const char *written = bolt_tool_file(tool, "binary");
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	if (!data)
		return NULL;
	g_strv_builder_add_many(builder, "-data", data, "-o", written, NULL);
	choose_flags(builder, flow, original, own_flags);

	g_auto(GStrv) flags = g_strv_builder_end(builder);
	g_autofree char *printed =
		bolt_tool_run(tool, binary_path(original), (const char *const *)flags, error);
	owned(rewriting) rewriting = g_new0(struct rewriting, 1);
	if (!printed)
		return NULL;
	if (!g_file_get_contents(written, &rewriting->image, &rewriting->size, NULL))
		return fail_null(error, "llvm-bolt wrote no binary; check the flags after --");
	bolt_renew_build_id(rewriting->image, rewriting->size);
	rewriting->estimate = summarize(printed);
	return g_steal_pointer(&rewriting);
}

void rewriting_free(struct rewriting *rewriting)
{
	g_free(rewriting->image);
	g_free(rewriting->estimate);
	g_free(rewriting);
}
