#include "report/report.h"

#include "cli/command.h"
#include "cli/inputs.h"

#define TERMINAL_ROWS 15
#define NO_LIMIT_GIVEN G_MININT

struct request {
	input_options inputs;
	char *module, *function, *sort;
	gboolean json;
	int limit;
};

static void request_done(struct request *request)
{
	input_options_done(&request->inputs);
	g_free(request->module);
	g_free(request->function);
	g_free(request->sort);
}

static bool choose_options(const struct request *request, struct report_options *options,
			   GError **error)
{
	int limit = request->limit;

	if (limit == NO_LIMIT_GIVEN)
		limit = request->json ? 0 : TERMINAL_ROWS;
	if (limit < 0)
		return fail_usage(error, "--limit takes a number of rows, or 0 for all");
	options->limit = limit ? (size_t)limit : SIZE_MAX;
	options->module = request->module;
	options->function = request->function;
	return !request->sort || parse_sort_key(request->sort, &options->sort, error);
}

static bool report(const struct request *request, char **paths, GError **error)
{
	struct report_options options = {0};

	if (!choose_options(request, &options, error))
		return false;

	owned(profile) profile = inputs_read(paths, &request->inputs, error);
	owned(report) report = profile ? report_new(profile, &options, error) : NULL;
	struct terminal terminal = terminal_open(stdout);

	if (!report)
		return false;
	stdout_begin();
	if (request->json)
		report_print_json(report, stdout);
	else
		report_print(report, &terminal);
	stdout_end();
	return true;
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	__attribute__((cleanup(request_done))) struct request request = {.limit = NO_LIMIT_GIVEN};
	const GOptionEntry options[] = {
		{"function", 'f', 0, G_OPTION_ARG_FILENAME, &request.function,
		 "Show the functions of this name or glob in detail", "NAME"},
		{"module", 'm', 0, G_OPTION_ARG_FILENAME, &request.module,
		 "Show only the files that match", "GLOB"},
		{"sort", 's', 0, G_OPTION_ARG_FILENAME, &request.sort,
		 "Order functions by time (the default), entries, external or name", "KEY"},
		{"limit", 'n', 0, G_OPTION_ARG_INT, &request.limit,
		 "Show N rows of each list, or all for 0 (default: 15; all in JSON)", "N"},
		{"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "Print JSON", NULL},
		INPUT_OPTIONS(&request.inputs),
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) paths = command_parse(command, options, argv, 0, ANY_NUMBER, error);

	return paths && report(&request, paths, error) ? EXIT_OK : EXIT_FAILED;
}

const struct command report_command = {
	.name = "report",
	.arguments = "FILE|FOLDER...",
	.summary = "Show what is hot, who calls it, and how far to trust that",
	.examples = "Examples:\n"
		    "  bpfprof report app.bpfprof\n"
		    "  bpfprof report app.bpfprof --function 'Parser::*'\n"
		    "  bpfprof report profiles/ --module 'libc.so*' --sort entries\n",
	.run = run,
};
