/*
 * Decides which modules get a profile file, from which bytes, and for which V8. write.c writes the
 * content.
 */
#include <stdio.h>

#include "base/input.h"
#include "base/log.h"
#include "base/units.h"
#include "formats/format.h"
#include "formats/wasm/file_name.h"
#include "formats/wasm/write.h"

struct settings {
	char *node_version;
	GStrv module_paths;
};

static const struct format_flag flags[] = {
	{"node-version", FLAG_TEXT, offsetof(struct settings, node_version),
	 "The Node that will load the files (default: the profiled one)", "VERSION"},
	{"wasm-module", FLAG_LIST, offsetof(struct settings, module_paths),
	 "A module whose bytes the capture could not recover; may be repeated", "FILE"},
	{0},
};

struct candidate {
	const struct module *module;
	const struct wasm_load *load;
	bool is_chosen;
	struct wasm_module *file; /* This and `name` are NULL if the module's bytes are missing. */
	char *name;
	GError *refusal;
};

static void candidate_clear(void *data)
{
	struct candidate *candidate = data;

	g_clear_pointer(&candidate->file, wasm_module_free);
	g_clear_error(&candidate->refusal);
	g_free(candidate->name);
}

static bool is_chosen(const struct export_job *job, const struct module *module)
{
	return !job->module_glob || module_matches(job->module_glob, module->id, module->path);
}

static const struct engine *engine_of_load(const struct wasm_load *load, GError **error)
{
	return engine_of_v8((struct v8_version){load->v8_major, load->v8_minor}, error);
}

static const struct engine *choose_engine(const struct export_job *job, GError **error)
{
	const struct settings *settings = job->settings;
	const struct engine *chosen = NULL;

	if (settings->node_version)
		return engine_of_node(settings->node_version, error);
	table_for_each(const struct wasm_load, load, &job->profile->wasm_loads) {
		const struct module *module =
			profile_module(job->profile, location_module(load->module));

		if (!module || !is_chosen(job, module))
			continue;

		const struct engine *engine = engine_of_load(load, error);
		if (!engine)
			return NULL;
		if (chosen && chosen != engine)
			return fail_null(error,
					 "the profile is of both Node %u and Node %u, whose files "
					 "differ; choose with --node-version",
					 chosen->node, engine->node);
		chosen = engine;
	}
	return chosen;
}

static bool has_shape(const struct wasm_module *file, const struct wasm_load *load)
{
	return file->imports == load->imports && file->functions->len == load->functions;
}

static struct candidate make_candidate(const struct export_job *job, const struct module *module,
				       const struct wasm_load *load)
{
	struct candidate candidate = {module, load, .is_chosen = is_chosen(job, module)};

	candidate.file = module->wasm ? wasm_module_parse(module->wasm, NULL) : NULL;
	if (candidate.file && !has_shape(candidate.file, load))
		g_clear_pointer(&candidate.file, wasm_module_free);
	return candidate;
}

static GArray *find_candidates(const struct export_job *job, GError **error)
{
	g_autoptr(GArray) candidates = array_new(struct candidate);
	const struct wasm_load *unreadable = NULL;
	const struct module *previous = NULL;
	bool has_choice = false;

	g_array_set_clear_func(candidates, candidate_clear);
	table_for_each(const struct wasm_load, load, &job->profile->wasm_loads) {
		const struct module *module =
			profile_module(job->profile, location_module(load->module));

		if (!module) {
			unreadable = load;
		} else if (module != previous) {
			const struct candidate candidate = make_candidate(job, module, load);

			g_array_append_val(candidates, candidate);
			has_choice |= candidate.is_chosen;
			previous = module;
		}
	}
	if (has_choice)
		return g_steal_pointer(&candidates);
	if (candidates->len > 0)
		return fail_null(error,
				 "no WebAssembly module matches '%s'; bpfprof report lists them",
				 job->module_glob);
	if (unreadable && !engine_of_load(unreadable, error))
		return NULL;
	return fail_null(error, "the profile has no WebAssembly module; capture with --wasm, while "
				"node has one loaded");
}

/*
 * A module whose bytes were not captured is matched to a file by its numbers of imported and
 * declared functions.
 */
static bool supply_file(GArray *candidates, const char *path, GError **error)
{
	g_autoptr(GBytes) bytes = input_read(path, WASM_SIZE_LIMIT, error);
	owned(wasm_module) file = bytes ? wasm_module_parse(bytes, error) : NULL;
	struct candidate *match = NULL;
	bool is_known = false;

	if (bytes && !file)
		g_prefix_error(error, "cannot read the module %s: ", path);
	if (!file)
		return false;
	array_for_each(struct candidate, candidate, candidates) {
		is_known |= candidate->file && g_bytes_equal(candidate->file->bytes, bytes);
		if (candidate->module->wasm || !candidate->is_chosen ||
		    !has_shape(file, candidate->load))
			continue;
		if (match)
			return fail(error, "%s fits both %s and %s; choose one with --module", path,
				    match->module->path, candidate->module->path);
		match = candidate;
	}
	if (is_known)
		return true;
	if (!match)
		return fail(error,
			    "%s, with %u imported and %u own functions, is not a module that the "
			    "profile lacks; give the file that node had loaded",
			    path, file->imports, file->functions->len);
	if (match->file)
		return fail(error, "two files fit %s; give --wasm-module only the right one",
			    match->module->path);
	match->file = g_steal_pointer(&file);
	return true;
}

/*
 * If two modules hash to the same file name, V8 would load the one's profile for the other, and
 * could crash. It is only a warning if just one is exported, as they may be builds that never run
 * together.
 */
static void refuse_clash(struct candidate *candidate, const struct candidate *other)
{
	if (candidate->refusal)
		return;
	if (other->is_chosen)
		fail(&candidate->refusal,
		     "V8 would read %s for both %s and %s, and could crash; add a custom section "
		     "to one of them, to change its size",
		     candidate->name, candidate->module->path, other->module->path);
	else if (candidate->is_chosen)
		log_warning(
			"V8 would read %s for %s too, and could crash; keep it from a node that "
			"loads that module",
			candidate->name, other->module->path);
}

static void name_files(GArray *candidates, const struct engine *engine)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	array_for_each(struct candidate, candidate, candidates) {
		if (!candidate->file) {
			fail(&candidate->refusal,
			     "the code of %s, with %s imported and %s own functions, could not be "
			     "paired with its bytes; name its file with --wasm-module",
			     candidate->module->path, format_count(candidate->load->imports).text,
			     format_count(candidate->load->functions).text);
			continue;
		}
		candidate->name = wasm_profile_name(candidate->file->bytes, engine);

		struct candidate *other = g_hash_table_lookup(by_name, candidate->name);
		if (other) {
			refuse_clash(other, candidate);
			refuse_clash(candidate, other);
		}
		if (!other || candidate->is_chosen)
			g_hash_table_insert(by_name, candidate->name, candidate);
	}
}

static void write_file(const struct estimator *estimator, const struct candidate *candidate,
		       const struct engine *engine, GHashTable *files)
{
	const struct wasm_export export = {estimator_profile(estimator), estimator,
					   candidate->module, candidate->file, engine};
	struct wasm_tally tally =
		wasm_write_profile(&export, export_add_file(files, candidate->name));

	log_info("%s is for %s: of %s function%s, %s ran and %s are optimized at once",
		 candidate->name, candidate->module->path,
		 format_count(candidate->load->functions).text, plural(candidate->load->functions),
		 format_count(tally.ran).text, format_count(tally.optimized).text);
	if (tally.without_slots)
		log_info("%s more will warm up as usual, as V8 may take some of their calls for "
			 "dead",
			 format_count(tally.without_slots).text);
	if (tally.without_targets)
		log_info(
			"%s more will warm up as usual, as an indirect call of theirs was not seen "
			"enough; a longer capture may help",
			format_count(tally.without_targets).text);
}

static bool write_files(const struct export_job *job, GHashTable *files, GError **error)
{
	const struct settings *settings = job->settings;
	g_autoptr(GArray) candidates = find_candidates(job, error);
	const struct engine *engine = candidates ? choose_engine(job, error) : NULL;
	GError **last_refusal = NULL;

	if (!engine)
		return false;
	for (char **path = settings->module_paths; path && *path; path++) {
		if (!supply_file(candidates, *path, error))
			return false;
	}
	name_files(candidates, engine);

	owned(estimator) estimator = estimator_new(job->profile);
	array_for_each(struct candidate, candidate, candidates) {
		if (!candidate->is_chosen)
			continue;
		if (!candidate->refusal) {
			write_file(estimator, candidate, engine, files);
			continue;
		}
		if (last_refusal)
			log_warning("%s", (*last_refusal)->message);
		last_refusal = &candidate->refusal;
	}
	if (last_refusal && g_hash_table_size(files) == 0) {
		g_propagate_error(error, g_steal_pointer(last_refusal));
		return false;
	}
	if (last_refusal)
		log_warning("%s", (*last_refusal)->message);
	return true;
}

static void print_flags(const struct export_job *job, const char *path)
{
	const struct engine *engine = choose_engine(job, NULL);

	if (engine->ignores_async)
		log_info("Node %u reads them for new WebAssembly.Module(), but not for compile() "
			 "or instantiate()",
			 engine->node);
	log_info("start Node %u, and no other version, in %s with these flags:", engine->node,
		 path);
	puts(engine->flags);
}

const struct format v8_wasm_format = {
	.name = "v8-wasm",
	.summary = "A directory of profiles with which Node warms up WebAssembly",
	.flags = flags,
	.settings_size = sizeof(struct settings),
	.write_files = write_files,
	.explain_use = print_flags,
};
