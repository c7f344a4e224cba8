#include "formats/stacks/symbolizer.h"

struct symbolizer {
	const struct export_job *job;
	struct annotator *annotator;
	/* Indexed by module number. An element is NULL until the module is asked about. */
	GPtrArray *opened;
	struct source_frame frames[MAX_SCOPE_DEPTH];
};

struct symbolizer *symbolizer_new(const struct export_job *job, GError **error)
{
	struct annotator *annotator =
		annotator_new(job->profile, (char *[]){(char *)job->binary_path, NULL}, error);

	if (!annotator)
		return NULL;

	struct symbolizer *symbolizer = g_new(struct symbolizer, 1);

	symbolizer->job = job;
	symbolizer->annotator = annotator;
	symbolizer->opened = g_ptr_array_new();
	g_ptr_array_set_size(symbolizer->opened, job->profile->modules->len + 1);
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	annotator_free(symbolizer->annotator);
	g_ptr_array_unref(symbolizer->opened);
	g_free(symbolizer);
}

const struct module_code *symbolizer_code(struct symbolizer *symbolizer, uint32_t number)
{
	static const struct module_code none;
	struct module *module = profile_module(symbolizer->job->profile, number);

	if (!module)
		return &none;
	symbolizer->opened->pdata[number] = module;
	return annotator_code(symbolizer->annotator, module);
}

size_t symbolizer_frames(struct symbolizer *symbolizer, location_t location,
			 const struct source_frame **frames)
{
	const struct module_code *code = symbolizer_code(symbolizer, location_module(location));
	uint64_t address = location_address(location);
	size_t count = code->debug_info ? debug_info_frames(code->debug_info, address, frames) : 0;

	if (count == 0 || g_str_has_prefix((*frames)->function, "_Z"))
		return count;

	const struct function *function = binary_function_at(code->binary, address);

	if (function && (!*(*frames)->function || g_str_has_prefix(function->name, "_Z"))) {
		*frames = memcpy(symbolizer->frames, *frames, count * sizeof(**frames));
		symbolizer->frames[0].function = function->name;
	}
	return count;
}

const char *symbolizer_fault(const struct symbolizer *symbolizer)
{
	const char *glob = symbolizer->job->module_glob;

	pointers_for_each(const struct module, module, symbolizer->opened) {
		if (!module ||
		    !(glob ? module_matches(glob, module->id, module->path) : module->is_main))
			continue;

		const struct module_code *code = annotator_code(symbolizer->annotator, module);
		const char *fault =
			code->fault ? code->fault->message : debug_info_fault(code->debug_info);

		if (fault)
			return fault;
	}
	return NULL;
}
