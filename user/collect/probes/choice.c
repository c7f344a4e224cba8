#include "collect/probes/choice.h"

#include "base/text.h"
#include "profile/profile.h"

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

struct search {
	const char *const *globs;
	const struct function *first;
	uint8_t *chosen;
};

static void visit_name(const char *name, const struct function *function, void *data)
{
	const struct search *search = data;
	uint8_t *chosen = &search->chosen[function - search->first];

	*chosen = *chosen || text_symbol_matches(search->globs, name);
}

uint8_t *chosen_functions(const struct recording_options *options, struct binary *binary)
{
	GArray *functions = binary_functions(binary);
	struct search search = {(void *)options->only, (void *)functions->data,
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
