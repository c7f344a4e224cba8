#include "collect/probes/choice.h"

#include <fnmatch.h>

#include "base/text.h"

/* V8 copies these for each new isolate, and a copy of a breakpoint would kill the process. */
#define V8_BUILTIN_PREFIX "Builtins_"

bool is_chosen_module(const struct recording_options *options, const struct mapping *mapping)
{
	const struct image *image = mapping->image;

	if (!image->binary || image->path[0] != '/')
		return false;
	for (char **glob = options->modules; glob && *glob; glob++) {
		if (module_matches(*glob, image->id, image->path))
			return true;
	}
	return !options->modules && mapping->is_main;
}

static bool matches(GStrv globs, const char *name)
{
	for (char **glob = globs; *glob; glob++) {
		if (strcmp(*glob, name) == 0 || fnmatch(*glob, name, 0) == 0)
			return true;
	}
	return false;
}

/* As mangled, as demangled, or as demangled without its parameters. */
static bool is_chosen_name(GStrv globs, const char *name)
{
	if (matches(globs, name))
		return true;

	g_autofree char *demangled = text_demangle(name);
	if (matches(globs, demangled))
		return true;
	*strchrnul(demangled, '(') = '\0';
	return matches(globs, demangled);
}

struct search {
	GStrv globs;
	const struct function *first;
	uint8_t *chosen;
};

static void visit_name(const char *name, const struct function *function, void *data)
{
	const struct search *search = data;
	uint8_t *chosen = &search->chosen[function - search->first];

	*chosen = *chosen || is_chosen_name(search->globs, name);
}

uint8_t *chosen_functions(const struct recording_options *options, struct binary *binary)
{
	GArray *functions = binary_functions(binary);
	struct search search = {options->only, (void *)functions->data,
				g_malloc0(functions->len + 1)};
	uint8_t *chosen = search.chosen;

	if (options->only)
		binary_visit_names(binary, visit_name, &search);
	array_for_each(const struct function, function, functions) {
		*chosen = (*chosen || !options->only) && !function->is_cold_part &&
			  !function->is_plt_stub &&
			  !g_str_has_prefix(function->name, V8_BUILTIN_PREFIX);
		chosen++;
	}
	return search.chosen;
}
