#include "formats/bolt/hashed_yaml.h"

#include <string.h>

#include "formats/bolt/input.h"

/* Keys of a function, as BOLT indents them. */
#define ID_KEY "    fid:"
#define EXTERN_KEY "    extern:"
#define BLOCK_COUNT_KEY "    nblocks:"

static char *hash_fdata(struct bolt_tool *tool, struct flow *flow, bool infers, GError **error)
{
	g_autoptr(GString) fdata = g_string_new(NULL);
	const char *yaml = bolt_tool_file(tool, "hashed.yaml");

	bolt_write_fdata(flow, infers, fdata);

	const char *input = bolt_tool_store(tool, "profile.fdata", fdata, error);
	const char *flags[] = {"-data", input, "-w", yaml, "-o", "/dev/null", NULL};
	return input ? bolt_tool_convert(tool, binary_path(flow_binary(flow)), flags, yaml, error)
		     : NULL;
}

/* Only BOLT's aggregator can do this: given fdata, version 22 crashes once it has written them. */
static char *add_pseudo_probes(struct bolt_tool *tool, struct flow *flow, bool infers,
			       GError **error)
{
	g_autoptr(GString) branches = g_string_new(NULL);
	const char *yaml = bolt_tool_file(tool, "probes.yaml");

	bolt_write_pre_aggregated(flow, infers, branches);

	const char *input = bolt_tool_store(tool, "profile.pa", branches, error);
	const char *flags[] = {"-aggregate-only",
			       "-pa",
			       "-p",
			       input,
			       "-profile-format=yaml",
			       "-profile-write-pseudo-probes",
			       "-o",
			       yaml,
			       NULL};
	return input ? bolt_tool_convert(tool, binary_path(flow_binary(flow)), flags, yaml, error)
		     : NULL;
}

/* The aggregator drops external entries. Both files number the functions alike. */
static void copy_external_entries(const char *source, const char *destination, GString *out)
{
	g_auto(GStrv) source_lines = g_strsplit(source, "\n", -1);
	g_auto(GStrv) lines = g_strsplit(destination, "\n", -1);
	g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
	const char *id = "", *external = NULL;

	for (char **line = source_lines; *line; line++) {
		if (g_str_has_prefix(*line, ID_KEY))
			id = *line;
		if (g_str_has_prefix(*line, EXTERN_KEY))
			g_hash_table_insert(by_id, (void *)id, *line);
	}
	for (char **line = lines; *line; line++) {
		if (g_str_has_prefix(*line, ID_KEY))
			external = g_hash_table_lookup(by_id, *line);
		if (g_str_has_prefix(*line, EXTERN_KEY))
			external = NULL;
		if (g_str_has_prefix(*line, BLOCK_COUNT_KEY) && external)
			g_string_append_printf(out, "%s\n", external);
		g_string_append_printf(out, "%s%s", *line, line[1] ? "\n" : "");
	}
}

bool bolt_write_hashed_yaml(struct bolt_tool *tool, struct flow *flow,
			    const struct bolt_settings *settings, GString *out, GError **error)
{
	struct binary *binary = flow_binary(flow);

	if (!bolt_require_symbols(binary, binary_elf(binary), error) ||
	    (settings->wants_pseudo_probes && !bolt_require_pseudo_probes(binary, error)))
		return false;

	g_autofree char *hashed = hash_fdata(tool, flow, !settings->skips_inference, error);
	if (!hashed)
		return false;
	if (!settings->wants_pseudo_probes) {
		g_string_append(out, hashed);
		return true;
	}

	g_autofree char *probed = add_pseudo_probes(tool, flow, !settings->skips_inference, error);
	if (probed)
		copy_external_entries(hashed, probed, out);
	return probed != NULL;
}
