/* The formats that are made of a profile's call trees. */
#include "formats/ctxprof/entry_counts.h"
#include "formats/ctxprof/ir_counters.h"
#include "formats/ctxprof/workload.h"
#include "formats/format.h"
#include "formats/reader.h"

static char **root_globs, **path_rules;
static char *map_directory;
static gboolean is_for_imports;

#define ROOT_OPTION                                                                                \
	{                                                                                          \
		"root", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &root_globs,                            \
			"Functions to start trees at (default: the capture's, else the "           \
			"outermost)",                                                              \
			"GLOB"                                                                     \
	}

static const GOptionEntry ctxprof_options[] = {
	ROOT_OPTION,
	{"ir-map", 0, 0, G_OPTION_ARG_FILENAME, &map_directory,
	 "The sources as .ll files, which give the compiler's counters and call sites", "DIR"},
	{"imports-only", 0, 0, G_OPTION_ARG_NONE, &is_for_imports,
	 "Need no map, and write a file that is fit only for a --thinlto-index-only link", NULL},
	{"path-map", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &path_rules,
	 "With --imports-only: respell the start of source paths as the compiler gets them",
	 "OLD=NEW"},
	G_OPTION_ENTRY_NULL,
};

static const GOptionEntry workload_options[] = {ROOT_OPTION, G_OPTION_ENTRY_NULL};

static bool check_options(GError **error)
{
	if (!map_directory && !is_for_imports)
		return fail_usage(error,
				  "without an IR map clang would make junk weights from this; give "
				  "--ir-map, or --imports-only for a file that only chooses "
				  "ThinLTO's imports");
	if (map_directory && is_for_imports)
		return fail_usage(error, "a profile with an IR map chooses imports too; leave out "
					 "--imports-only");
	if (path_rules && map_directory)
		return fail_usage(error,
				  "an IR map has the right paths already; leave out --path-map");
	for (char **rule = path_rules; rule && *rule; rule++) {
		if (!strchr(*rule, '='))
			return fail_usage(error, "--path-map takes OLD=NEW, not '%s'", *rule);
	}
	return true;
}

static bool write_ctxprof(const struct export_job *job, GString *out, GError **error)
{
	if (!check_options(error))
		return false;

	owned(activations) activations = activations_new(job->flow, root_globs, error);
	owned(forest) forest = forest_new();

	if (!activations)
		return false;
	if (!map_directory)
		forest_add_entry_counts(forest, activations, path_rules);
	else if (!forest_add_ir_counters(forest, activations, map_directory, error))
		return false;
	forest_write(forest, out);
	return true;
}

static bool write_yaml(const struct export_job *job, GString *out, GError **error)
{
	g_autoptr(GString) bitstream = g_string_new(NULL);

	if (!write_ctxprof(job, bitstream, error))
		return false;
	if (ctxprof_reader.show((uint8_t *)bitstream->str, bitstream->len, out, error))
		return true;
	g_prefix_error(error, "this profile needs --format ctxprof, or a narrower --root: ");
	return false;
}

static bool write_workload(const struct export_job *job, GString *out, GError **error)
{
	owned(activations) activations = activations_new(job->flow, root_globs, error);

	if (activations)
		workload_write(activations, out);
	return activations;
}

const struct format ctxprof_format = {
	.name = "ctxprof",
	.summary = "Call trees with counters, for LLVM's -use-ctx-profile",
	.options = ctxprof_options,
	.needs_binary = true,
	.write = write_ctxprof,
};

const struct format ctxprof_yaml_format = {
	.name = "ctxprof-yaml",
	.summary = "The same as YAML, for llvm-ctxprof-util",
	.options = ctxprof_options,
	.needs_binary = true,
	.write = write_yaml,
};

const struct format thinlto_workload_format = {
	.name = "thinlto-workload",
	.summary = "What each root calls, for ThinLTO's -thinlto-workload-def",
	.options = workload_options,
	.needs_binary = true,
	.write = write_workload,
};
