#include "report/annotator.h"

#include "flow/module.h"
#include "report/source_files.h"

struct annotator {
	const struct profile *profile;
	const char **paths;	   /* By module number. NULL means the path in the profile. */
	struct module_code *codes; /* By module number. */
	struct source_files *sources;
};

DEFINE_OWNED(annotator, annotator_free)

static bool add_binary(struct annotator *annotator, const char *path, GError **error)
{
	owned(binary) binary = binary_open(path, error);
	if (!binary)
		return false;

	const struct module *module = module_of_binary(annotator->profile, binary);
	if (!module)
		return fail(error,
			    "%s has build id %s, which the profile does not have; name the "
			    "profiled file with --binary, or profile this one",
			    path, binary_id(binary));
	annotator->paths[module->number] = path;
	return true;
}

struct annotator *annotator_new(const struct profile *profile, char *const *binary_paths,
				GError **error)
{
	owned(annotator) annotator = g_new(struct annotator, 1);

	*annotator = (struct annotator){
		.profile = profile,
		.paths = g_new0(const char *, profile->modules->len + 1),
		.codes = g_new0(struct module_code, profile->modules->len + 1),
		.sources = source_files_new(),
	};
	for (; binary_paths && *binary_paths; binary_paths++) {
		if (!add_binary(annotator, *binary_paths, error))
			return NULL;
	}
	return g_steal_pointer(&annotator);
}

void annotator_free(struct annotator *annotator)
{
	for (uint32_t number = 1; number <= annotator->profile->modules->len; number++) {
		struct module_code *code = &annotator->codes[number];

		g_clear_pointer(&code->debug_info, debug_info_free);
		if (code->flow)
			flow_free(code->flow);
		else
			binary_cleanup(&code->binary);
		g_clear_error(&code->fault);
	}
	source_files_free(annotator->sources);
	g_free(annotator->codes);
	g_free(annotator->paths);
	g_free(annotator);
}

struct binary *annotator_open_binary(const struct annotator *annotator, const struct module *module,
				     GError **error)
{
	return module_open_binary(module, annotator->paths[module->number], error);
}

const struct module_code *annotator_code(struct annotator *annotator, const struct module *module)
{
	struct module_code *code = &annotator->codes[module->number];

	if (code->binary || code->fault)
		return code;
	code->binary = annotator_open_binary(annotator, module, &code->fault);
	if (code->binary)
		code->debug_info = debug_info_open(code->binary, &code->fault);
	return code;
}

struct flow *annotator_flow(struct annotator *annotator, const struct estimator *estimator,
			    const struct module *module)
{
	struct module_code *code = &annotator->codes[module->number];

	if (!code->flow && annotator_code(annotator, module)->binary)
		code->flow = flow_new(estimator, module, code->binary);
	return code->flow;
}

const char *annotator_source(struct annotator *annotator, const struct source_frame *frame)
{
	return source_files_line(annotator->sources, frame->file, frame->line);
}
