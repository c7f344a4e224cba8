#include "flow/module.h"

#include <string.h>

#define MOST_NAMES_SHOWN 4

/* Adds the ids, since two builds of a program often have one path. */
static char *describe_modules(const GPtrArray *modules)
{
	GString *text = g_string_new(NULL);

	for (unsigned i = 0; i < MIN(modules->len, MOST_NAMES_SHOWN); i++) {
		const struct module *module = modules->pdata[i];

		g_string_append_printf(text, "%s%s (%s)", i ? ", " : "", module->path, module->id);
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

	g_autofree char *names = describe_modules(matches->len ? matches : profile->modules);
	if (!glob)
		return fail_null(error,
				 "the profile has %u main executables; give --module one of: %s",
				 matches->len, names);
	return fail_null(error, "%u modules of the profile match '%s'; give --module one of: %s",
			 matches->len, glob, names);
}

const struct module *module_choose(const struct profile *profile, const char *glob,
				   const char *binary_path, GError **error)
{
	if (binary_path) {
		owned(binary) binary = binary_open(binary_path, error);
		if (!binary)
			return NULL;

		const struct module *module =
			g_hash_table_lookup(profile->modules_by_id, binary_id(binary));
		if (module && (!glob || module_matches(glob, module->id, module->path)))
			return module;
	}
	return choose_by_glob(profile, glob, error);
}

struct binary *module_open_binary(const struct module *module, const char *path, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (g_str_has_prefix(module->id, "jit-") || g_str_has_prefix(module->id, WASM_ID_PREFIX))
		return fail_null(error,
				 "%s is generated code, which has no binary; choose another "
				 "with --module",
				 module->path);

	owned(binary) binary = binary_open(path ?: module->path, path ? error : &cause);
	if (!path && module->copy_path && !(binary && strcmp(binary_id(binary), module->id) == 0))
		return module_open_binary(module, module->copy_path, error);
	if (cause)
		fail(error, "%s; name the profiled file with --binary", cause->message);
	if (!binary)
		return NULL;
	if (strcmp(binary_id(binary), module->id) != 0)
		return fail_null(error,
				 "%s has build id %s, but the profile is of build id %s; name the "
				 "profiled file with --binary, or profile this one",
				 binary_path(binary), binary_id(binary), module->id);
	return g_steal_pointer(&binary);
}
