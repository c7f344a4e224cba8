#include "flow/module.h"

#include <string.h>

#include "base/input.h"
#include "machine/machine.h"

#define MOST_NAMES_SHOWN 4

/* Adds the ids, and any machines that differ, since two builds often have one path. */
static char *describe_modules(const struct profile *profile, const GPtrArray *modules)
{
	GString *text = g_string_new(NULL);

	for (unsigned i = 0; i < MIN(modules->len, MOST_NAMES_SHOWN); i++) {
		const struct module *module = modules->pdata[i];

		g_string_append_printf(text, "%s%s (%s", i ? ", " : "", module->path, module->id);
		if (module->machine && profile_has_several_machines(profile))
			g_string_append_printf(text, ", %s", module->machine->name);
		g_string_append_c(text, ')');
	}
	if (modules->len > MOST_NAMES_SHOWN)
		g_string_append_printf(text, " and %u more", modules->len - MOST_NAMES_SHOWN);
	return g_string_free(text, FALSE);
}

static const struct module *choose_by_glob(const struct profile *profile, const char *glob,
					   GError **error)
{
	g_autoptr(GPtrArray) matches = g_ptr_array_new();

	for (unsigned i = 0; i < profile->modules->len; i++) {
		struct module *module = profile->modules->pdata[i];

		if (glob ? module_matches(glob, module->id, module->path) : module->is_main)
			g_ptr_array_add(matches, module);
	}
	if (matches->len == 1)
		return matches->pdata[0];
	if (profile->modules->len == 0)
		return fail_null(error, "the profile is empty; capture while the program is busy");

	g_autofree char *names =
		describe_modules(profile, matches->len ? matches : profile->modules);
	if (!glob)
		return fail_null(error,
				 "the profile has %u main executables; give --module one of: %s",
				 matches->len, names);
	return fail_null(error, "%u modules of the profile match '%s'; give --module one of: %s",
			 matches->len, glob, names);
}

/* Without a build id, only the profiled file can say which debug file is its own. */
static bool is_debug_file_of(const struct module *module, struct binary *file)
{
	if (!binary_is_debug_only(file) || !g_str_has_prefix(module->id, HASH_ID_PREFIX))
		return false;

	owned(binary) binary = module_open_binary(module, NULL, NULL);
	return binary && binary_is_described_by(binary, file);
}

const struct module *module_of_binary(const struct profile *profile, struct binary *binary)
{
	const struct module *same = g_hash_table_lookup(profile->modules_by_id, binary_id(binary));

	if (same)
		return same;
	pointers_for_each(const struct module, module, profile->modules) {
		if (binary_is_build(binary, module->id, module->loaded_hash) ||
		    is_debug_file_of(module, binary))
			return module;
	}
	return NULL;
}

const struct module *module_choose(const struct profile *profile, const char *glob,
				   const char *binary_path, GError **error)
{
	if (binary_path) {
		owned(binary) binary = binary_open(binary_path, error);
		if (!binary)
			return NULL;

		const struct module *module = module_of_binary(profile, binary);
		if (module && (!glob || module_matches(glob, module->id, module->path)))
			return module;
	}
	return choose_by_glob(profile, glob, error);
}

static struct binary *open_build(const struct module *module, const char *path, bool is_given,
				 GError **error)
{
	owned(binary) binary = binary_open(path, error);

	if (binary && module->machine && binary_machine(binary) != module->machine)
		return fail_null(error, "%s is built for %s, but the profile is of an %s build",
				 path, binary_machine(binary)->name, module->machine->name);
	if (!binary || binary_is_build(binary, module->id, module->loaded_hash) ||
	    (is_given && is_debug_file_of(module, binary)))
		return g_steal_pointer(&binary);
	if (g_str_has_prefix(module->id, HASH_ID_PREFIX))
		return fail_null(error,
				 "%s is not the build that was profiled, which has no build id",
				 path);
	return fail_null(error, "%s has build id %s, but the profile is of build id %s", path,
			 binary_id(binary), module->id);
}

/* Any file can claim a build id, so one that the user did not name must have the profile's hash. */
static struct binary *open_profiled_file(const struct module *module, const char *path,
					 GError **error)
{
	if (module_is_mixed(module))
		return fail_null(error, "the profile is of different files that have build id %s",
				 module->id);

	owned(binary) binary = open_build(module, path, false, error);
	g_autofree char *hash = binary && module->file_hash
					? input_sha256(binary_fd(binary), binary_file_size(binary))
					: NULL;

	if (binary && g_strcmp0(hash, module->file_hash) != 0)
		return fail_null(error,
				 "%s has the right build id, but is not the file that was profiled",
				 path);
	return g_steal_pointer(&binary);
}

static struct binary *find_build(const struct module *module, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct binary *binary = open_profiled_file(module, module->path, &cause);

	if (!binary && module->copy_path)
		binary = open_profiled_file(module, module->copy_path, NULL);
	return binary ?: binary_find(module->path, module->id, module->loaded_hash)
		       ?: fail_null(error,
				    "%s; name the profiled file with --binary or --sysroot",
				    cause->message);
}

struct binary *module_open_binary(const struct module *module, const char *path, GError **error)
{
	if (!module_is_file(module))
		return fail_null(error,
				 "%s is generated code, which has no binary; choose another "
				 "with --module",
				 module->path);
	if (!path)
		return find_build(module, error);

	g_autoptr(GError) cause = NULL;
	owned(binary) given = open_build(module, path, true, &cause);

	if (!given)
		return fail_null(error, "%s; name the profiled file with --binary", cause->message);
	if (!binary_is_debug_only(given))
		return g_steal_pointer(&given);

	struct binary *binary = find_build(module, NULL);
	if (!binary)
		return fail_null(error,
				 "%s has no code, only debug info; name the profiled file with "
				 "--binary, and this one's folder with --debug-dir",
				 path);
	binary_set_debug_file(binary, g_steal_pointer(&given));
	return binary;
}
