#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/output.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "formats/bolt/rewrite.h"
#include "formats/bolt/tool.h"

struct request {
	char *output, *module_glob, *binary, *original, *tool;
};

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static bool optimize(const struct request *request, char **paths, const input_options *inputs,
		     char **flags, GError **error)
{
	if (!request->output || strcmp(request->output, "-") == 0)
		return fail_usage(error, "optimize needs a file to write; give -o NEW_BINARY");

	owned(output) output = output_open(request->output, OUTPUT_PROGRAM, error);
	owned(bolt_tool) tool = output ? bolt_tool_new(request->tool, error) : NULL;
	owned(profile) profile = tool ? inputs_read(paths, inputs, error) : NULL;
	owned(flow) flow =
		profile ? flow_open(profile, request->module_glob, request->binary, error) : NULL;
	owned(binary) original = flow ? bolt_open_original(flow, request->original, error) : NULL;

	if (!original)
		return false;
	if (is_same_file(binary_path(original), request->output))
		return fail_usage(error,
				  "%s is the original, which every later round needs; give -o "
				  "another path",
				  request->output);

	owned(rewriting) rewriting = bolt_rewrite(tool, flow, original, flags, error);
	if (!rewriting || !output_commit(output, rewriting->image, rewriting->size, error))
		return false;
	fputs(rewriting->estimate, stdout);
	log_info("wrote %s", request->output);
	return true;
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
	g_autofree char *output = NULL, *glob = NULL, *binary = NULL, *original = NULL,
			*tool = NULL;
	g_auto(input_options) inputs = {0};
	const GOptionEntry options[] = {
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Where to write the new binary",
		 "NEW_BINARY"},
		{"module", 0, 0, G_OPTION_ARG_FILENAME, &glob,
		 "Which file to optimize (default: the main executable)", "GLOB"},
		{"binary", 0, 0, G_OPTION_ARG_FILENAME, &binary,
		 "Where the profiled file is now (default: where it was)", "PATH"},
		{"original", 0, 0, G_OPTION_ARG_FILENAME, &original,
		 "If BOLT made the profiled file, the one that it was made from", "PATH"},
		BOLT_PATH_OPTION(&tool),
		INPUT_OPTIONS(&inputs),
		G_OPTION_ENTRY_NULL,
	};
	char **flags = take_bolt_flags(argv);
	g_auto(GStrv) paths = command_parse(command, options, argv, 0, ANY_NUMBER, error);
	struct request request = {output, glob, binary, original, tool};

	inputs.prefers_one_build = !glob && !binary;
	return paths && optimize(&request, paths, &inputs, flags, error) ? EXIT_OK : EXIT_FAILED;
}

const struct command optimize_command = {
	.name = "optimize",
	.arguments = "FILE... -o NEW_BINARY [-- BOLT_FLAG...]",
	.summary = "Have BOLT lay out the profiled binary anew",
	.examples = "Examples:\n"
		    "  bpfprof optimize app.bpfprof -o app.fast\n"
		    "  bpfprof optimize app.bpfprof --module 'libfoo*' -o libfoo.so -- -icf=safe\n",
	.run = run,
};
