#include "cli/optimize_folder.h"

#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/sections.h"

#define LEAST_HOT_SHARE 0.01

struct module_share {
	const struct module *module;
	double share;
};

struct batch {
	const struct optimizer *optimizer;
	const char *folder;
	/* The user chose the modules with --module, so skipping one is a failure. */
	bool is_chosen;
	GHashTable *names; /* Of the files that were written. */
	GString *left_alone;
	unsigned failures;
};

static int compare_shares(const void *first, const void *second)
{
	const struct module_share *a = first, *b = second;

	return compare_numbers(b->module->is_main, a->module->is_main)
		       ?: compare_numbers(b->share, a->share);
}

/*
 * Sorts the modules by their share of the user time, or of the calls if there are no samples. The
 * main program comes first.
 */
static GArray *weigh_modules(const struct profile *profile)
{
	g_autofree double *weights = g_new0(double, MAX_MODULES + 2);
	GArray *modules = array_new(struct module_share);
	double total = 0;

	table_for_each(const struct sampled_time, row, &profile->sampled_times) {
		weights[location_module(row->at)] += row->ns;
		total += row->ns;
	}
	table_for_each(const struct counted_function, row, &profile->counted_functions) {
		double entries = profile->sampled_times.rows->len ? 0 : row->entries;

		weights[location_module(row->function)] += entries;
		total += entries;
	}
	pointers_for_each(const struct module, module, profile->modules) {
		struct module_share entry = {module, weights[module->number] / MAX(total, 1)};

		g_array_append_val(modules, entry);
	}
	g_array_sort(modules, compare_shares);
	return modules;
}

static const char *soname_of(const struct binary *binary)
{
	GElf_Shdr header;
	GElf_Dyn tag;
	Elf_Data *tags =
		elf_getdata(section_of_type(binary_elf(binary), SHT_DYNAMIC, &header), NULL);

	for (int i = 0; gelf_getdyn(tags, i, &tag); i++) {
		if (tag.d_tag == DT_SONAME)
			return elf_strptr(binary_elf(binary), header.sh_link, tag.d_un.d_val);
	}
	return NULL;
}

/*
 * The dynamic loader looks for a library by its soname, so this link lets the user run the folder
 * as it is.
 */
static bool link_soname(const char *folder, const char *name, const struct binary *library,
			GError **error)
{
	const char *soname = soname_of(library);

	if (!soname || strchr(soname, '/') || !strstr(soname, ".so") || strcmp(soname, name) == 0)
		return true;

	g_autofree char *link = g_build_filename(folder, soname, NULL);
	if (g_file_test(link, G_FILE_TEST_IS_SYMLINK))
		unlink(link);
	return symlink(name, link) == 0 ||
	       fail(error, "cannot link %s to %s: %m; give -o an empty folder", link, name);
}

static char *choose_name(const struct module *module, const struct candidate *candidate)
{
	g_autofree char *real =
		candidate->successor ? realpath(binary_path(candidate->successor), NULL) : NULL;

	return g_path_get_basename(real ?: module->path);
}

static bool write_module(struct batch *batch, const struct candidate *candidate, const char *name,
			 GError **error)
{
	g_autofree char *path = g_build_filename(batch->folder, name, NULL);
	g_autofree char *heading = text_printable(name);

	if (g_mkdir_with_parents(batch->folder, 0777) != 0)
		return fail(error, "cannot make %s: %m; choose another output path", batch->folder);
	printf("%s%s\n", g_hash_table_size(batch->names) ? "\n" : "", heading);
	fflush(stdout);
	if (!candidate_optimize(batch->optimizer, candidate, path, error))
		return false;
	g_hash_table_add(batch->names, g_strdup(name));
	return link_soname(batch->folder, name, candidate->job.input, error);
}

static struct candidate *open_if_wanted(const struct batch *batch, const struct module_share *entry,
					GError **error)
{
	const struct module *module = entry->module;

	if (module->path[0] != '/' || g_str_has_prefix(module->id, "jit-"))
		return fail_null(error, "it is no file");
	if (!batch->is_chosen && !module->is_main && entry->share < LEAST_HOT_SHARE)
		return fail_null(error, "it is not hot; --module takes it all the same");
	return candidate_open(batch->optimizer, module, (struct chosen_files){0}, error);
}

static void optimize_module(struct batch *batch, const struct module_share *entry)
{
	g_autoptr(GError) cause = NULL;
	owned(candidate) candidate = open_if_wanted(batch, entry, &cause);
	g_autofree char *name = candidate ? choose_name(entry->module, candidate) : NULL;

	if (!candidate)
		batch->failures += batch->is_chosen;
	else if (g_hash_table_contains(batch->names, name))
		fail(&cause,
		     "a hotter module of that name was written; name this one to --module: %s",
		     entry->module->id);
	else if (!write_module(batch, candidate, name, &cause))
		batch->failures++;
	if (!cause)
		return;

	g_autofree char *file = g_path_get_basename(entry->module->path);
	g_autofree char *line = g_strdup_printf("%s: %s", file, cause->message);
	g_autofree char *printable = text_printable(line);
	g_string_append_printf(batch->left_alone, "  %5.1f%%  %s\n", 100 * entry->share, printable);
}

static bool matches_any(char *const *globs, const struct module *module)
{
	while (*globs && !module_matches(*globs, module->id, module->path))
		globs++;
	return *globs;
}

static bool check_globs(const struct profile *profile, char *const *globs, GError **error)
{
	for (; globs && *globs; globs++) {
		bool has_match = false;

		pointers_for_each(const struct module, module, profile->modules)
			has_match |= module_matches(*globs, module->id, module->path);
		if (!has_match)
			return fail(error,
				    "no module of the profile matches --module '%s'; 'bpfprof "
				    "report' lists them",
				    *globs);
	}
	return true;
}

static void warn_of_unused(const struct binary_list *list, const char *flag)
{
	const char *path = list ? binary_list_unused(list) : NULL;

	if (path)
		log_warning("%s %s was not used: it fits none of the modules that were tried", flag,
			    path);
}

bool optimize_into_folder(const struct optimizer *optimizer, char *const *globs, const char *folder,
			  GError **error)
{
	const struct profile *profile = optimizer->profile;
	g_autoptr(GArray) modules = weigh_modules(profile);
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) left_alone = g_string_new(NULL);
	struct batch batch = {optimizer, folder, globs, names, left_alone, 0};

	if (!check_globs(profile, globs, error))
		return false;
	array_for_each(const struct module_share, entry, modules) {
		if (!globs || matches_any(globs, entry->module))
			optimize_module(&batch, entry);
	}

	unsigned written = g_hash_table_size(names);
	if (left_alone->len)
		printf("%sLeft alone, with their share of the %s:\n%s", written ? "\n" : "",
		       profile->sampled_times.rows->len ? "user time" : "calls", left_alone->str);
	fflush(stdout);
	warn_of_unused(optimizer->profiled, "--binary");
	warn_of_unused(optimizer->originals, "--original");
	warn_of_unused(optimizer->successors, "--for");
	if (written)
		log_info("wrote %u file%s to %s", written, plural(written), folder);
	if (batch.failures)
		return fail(error, "%u module%s could not be optimized; see why above",
			    batch.failures, plural(batch.failures));
	return written || fail(error, "nothing could be optimized; see why above");
}
