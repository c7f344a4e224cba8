#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "cli/inputs.h"
#include "cli/optimize_folder.h"
#include "flow/module.h"

struct request {
	input_options inputs;
	char *output, *tool;
	GStrv modules, profiled, originals, successors;
};

static void request_done(struct request *request)
{
	input_options_done(&request->inputs);
	g_free(request->output);
	g_free(request->tool);
	g_strfreev(request->modules);
	g_strfreev(request->profiled);
	g_strfreev(request->originals);
	g_strfreev(request->successors);
}

static bool wants_folder(const struct request *request)
{
	return g_str_has_suffix(request->output, "/") ||
	       g_file_test(request->output, G_FILE_TEST_IS_DIR);
}

static bool check_single(char *const *values, const char *flag, GError **error)
{
	return !values || !values[1] ||
	       fail_usage(error,
			  "%s is repeated, but -o names one file; give it once, or write several "
			  "with -o FOLDER/",
			  flag);
}

static bool check_request(const struct request *request, GError **error)
{
	if (!request->output || strcmp(request->output, "-") == 0)
		return fail_usage(error, "optimize needs a file or a folder to write; give -o "
					 "NEW_BINARY, or -o FOLDER/");
	return wants_folder(request) || (check_single(request->modules, "--module", error) &&
					 check_single(request->profiled, "--binary", error) &&
					 check_single(request->originals, "--original", error) &&
					 check_single(request->successors, "--for", error));
}

/* The flag's value if it names a file. NULL if it is missing or names a folder to search. */
static const char *file_among(char *const *values)
{
	return values && !g_file_test(*values, G_FILE_TEST_IS_DIR) ? *values : NULL;
}

/* Without --module or --binary, the name of the --for file can tell which library is meant. */
static const struct module *choose_module(const struct profile *profile, const char *glob,
					  struct chosen_files chosen, GError **error)
{
	const struct module *same_name = NULL;
	unsigned count = 0;

	pointers_for_each(const struct module, module, profile->modules) {
		if (!glob && !chosen.profiled && chosen.successor &&
		    have_same_stem(module->path, chosen.successor)) {
			same_name = module;
			count++;
		}
	}
	return count == 1 ? same_name : module_choose(profile, glob, chosen.profiled, error);
}

static bool optimize_one(const struct optimizer *optimizer, const struct request *request,
			 GError **error)
{
	struct chosen_files chosen = {file_among(request->profiled), file_among(request->originals),
				      file_among(request->successors)};
	const struct module *module = choose_module(
		optimizer->profile, request->modules ? *request->modules : NULL, chosen, error);
	owned(candidate) candidate =
		module ? candidate_open(optimizer, module, chosen, error) : NULL;

	if (!candidate || !candidate_optimize(optimizer, candidate, request->output, error))
		return false;
	log_info("wrote %s", request->output);
	return true;
}

static bool optimize(struct request *request, char **paths, char **flags, GError **error)
{
	request->inputs.prefers_one_build = !request->modules && !file_among(request->profiled);

	owned(bolt_tool) tool = bolt_tool_new(request->tool, error);
	owned(binary_list) profiled = tool ? binary_list_new(request->profiled, error) : NULL;
	owned(binary_list) originals = profiled ? binary_list_new(request->originals, error) : NULL;
	owned(binary_list) successors =
		originals ? binary_list_new(request->successors, error) : NULL;
	owned(profile) profile = successors ? inputs_read(paths, &request->inputs, error) : NULL;
	owned(estimator) estimator = profile ? estimator_new(profile) : NULL;
	struct optimizer optimizer = {tool,
				      profile,
				      estimator,
				      flags,
				      profiled,
				      originals,
				      request->successors ? successors : NULL};

	if (!profile)
		return false;
	return wants_folder(request)
		       ? optimize_into_folder(&optimizer, request->modules, request->output, error)
		       : optimize_one(&optimizer, request, error);
}

/* Cuts off what follows "--", which is for BOLT. */
static char **take_bolt_flags(char **argv)
{
	for (; *argv; argv++) {
		if (strcmp(*argv, "--") == 0) {
			*argv = NULL;
			return argv + 1;
		}
	}
	return argv;
}

static int run(const struct command *command, G_GNUC_UNUSED int argc, char **argv, GError **error)
{
	__attribute__((cleanup(request_done))) struct request request = {0};
	const GOptionEntry options[] = {
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &request.output,
		 "The new binary; or a FOLDER/ for the program and its hot libraries", "OUT"},
		{"for", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request.successors,
		 "Carry the profile over to this later build, and optimize that", "PATH"},
		{"module", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request.modules,
		 "Which file to optimize (default: the main executable)", "GLOB"},
		{"binary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request.profiled,
		 "Where the profiled file is now, unstripped (default: where it was)", "PATH"},
		{"original", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request.originals,
		 "If BOLT made the profiled file, the one that it was made from", "PATH"},
		BOLT_PATH_OPTION(&request.tool),
		DEBUG_OPTIONS,
		INPUT_OPTIONS(&request.inputs),
		G_OPTION_ENTRY_NULL,
	};
	char **flags = take_bolt_flags(argv);
	g_auto(GStrv) paths = command_parse(command, options, argv, 0, ANY_NUMBER, error);

	return paths && check_request(&request, error) && optimize(&request, paths, flags, error)
		       ? EXIT_OK
		       : EXIT_FAILED;
}

const struct command optimize_command = {
	.name = "optimize",
	.arguments = "FILE... -o OUT [-- BOLT_FLAG...]",
	.summary = "Have BOLT lay out the profiled binary, or a later build of it, anew",
	.examples = "--for, --binary and --original also take a folder to look through. With -o "
		    "FOLDER/,\n"
		    "they and --module may be repeated.\n\n"
		    "Examples:\n"
		    "  bpfprof optimize app.bpfprof -o app.fast\n"
		    "  bpfprof optimize app.bpfprof --binary v1/app --for v2/app -o app.fast\n"
		    "  bpfprof optimize app.bpfprof --binary v1/ --for v2/ -o fast/\n"
		    "  bpfprof optimize app.bpfprof --module 'libfoo*' -o libfoo.so -- -icf=safe\n",
	.run = run,
};
