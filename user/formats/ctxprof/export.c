/* The formats that are made of a profile's call trees. */
#include "formats/ctxprof/entry_counts.h"
#include "formats/ctxprof/ir_counters.h"
#include "formats/ctxprof/workload.h"
#include "formats/format.h"
#include "formats/reader.h"

struct settings {
	char **root_globs, **path_rules;
	char *map_directory;
	gboolean is_for_imports;
};

#define ROOT_FLAG                                                                                  \
	{                                                                                          \
		"root", FLAG_LIST, offsetof(struct settings, root_globs),                          \
			"Functions to start trees at (default: the capture's, else the "           \
			"outermost)",                                                              \
			"GLOB"                                                                     \
	}

static const struct format_flag ctxprof_flags[] = {
	ROOT_FLAG,
	{"ir-map", FLAG_TEXT, offsetof(struct settings, map_directory),
	 "The sources as .ll files, which give the compiler's counters and call sites", "DIR"},
	{"imports-only", FLAG_SWITCH, offsetof(struct settings, is_for_imports),
	 "Need no map, and write a file that is fit only for a --thinlto-index-only link", NULL},
	{"path-map", FLAG_LIST, offsetof(struct settings, path_rules),
	 "With --imports-only: respell the start of source paths as the compiler gets them",
	 "OLD=NEW"},
	{0},
};

static const struct format_flag workload_flags[] = {ROOT_FLAG, {0}};

static bool check_settings(const struct settings *settings, GError **error)
{
	if (!settings->map_directory && !settings->is_for_imports)
		return fail_usage(error,
				  "without an IR map clang would make junk weights from this; give "
				  "--ir-map, or --imports-only for a file that only chooses "
				  "ThinLTO's imports");
	if (settings->map_directory && settings->is_for_imports)
		return fail_usage(error, "a profile with an IR map chooses imports too; leave out "
					 "--imports-only");
	if (settings->path_rules && settings->map_directory)
		return fail_usage(error,
				  "an IR map has the right paths already; leave out --path-map");
	for (char **rule = settings->path_rules; rule && *rule; rule++) {
		if (!strchr(*rule, '='))
			return fail_usage(error, "--path-map takes OLD=NEW, not '%s'", *rule);
	}
	return true;
}

static bool write_ctxprof(const struct export_job *job, GString *out, GError **error)
{
	const struct settings *settings = job->settings;

	if (!check_settings(settings, error))
		return false;

	owned(activations) activations =
		activations_new_rooted(job->flow, settings->root_globs, error);
	owned(forest) forest = forest_new();

	if (!activations)
		return false;
	if (!settings->map_directory)
		forest_add_entry_counts(forest, activations, settings->path_rules);
	else if (!forest_add_ir_counters(forest, activations, settings->map_directory, error))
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
	const struct settings *settings = job->settings;
	owned(activations) activations =
		activations_new_rooted(job->flow, settings->root_globs, error);

	if (activations)
		workload_write(activations, out);
	return activations;
}

const struct format ctxprof_format = {
	.name = "ctxprof",
	.summary = "Call trees with counters, for LLVM's -use-ctx-profile",
	.flags = ctxprof_flags,
	.settings_size = sizeof(struct settings),
	.needs_binary = true,
	.write = write_ctxprof,
};

const struct format ctxprof_yaml_format = {
	.name = "ctxprof-yaml",
	.summary = "The same as YAML, for llvm-ctxprof-util",
	.flags = ctxprof_flags,
	.settings_size = sizeof(struct settings),
	.needs_binary = true,
	.write = write_yaml,
};

const struct format thinlto_workload_format = {
	.name = "thinlto-workload",
	.summary = "What each root calls, for ThinLTO's -thinlto-workload-def",
	.flags = workload_flags,
	.settings_size = sizeof(struct settings),
	.needs_binary = true,
	.write = write_workload,
};
