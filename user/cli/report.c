#include "report/print.h"

#include "base/output.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "cli/inputs.h"
#include "cli/naming.h"
#include "report/html/html.h"

struct request {
	input_options inputs;
	struct report_options options;
	char *sort, *html;
	gboolean json;
	int limit;
};

static void request_done(struct request *request)
{
	input_options_done(&request->inputs);
	g_strfreev(request->options.modules);
	g_strfreev(request->options.functions);
	g_strfreev(request->options.binaries);
	g_free(request->sort);
	g_free(request->html);
}

static bool write_page(const struct request *request, const struct report *report, GError **error)
{
	owned(output) output = output_open(request->html, OUTPUT_EXPORT, error);
	if (!output)
		return false;

	g_autoptr(GString) page =
		report_html(report, request->limit == NO_LIMIT_GIVEN ? 0 : report->options.limit);
	return output_commit(output, page->str, page->len, error);
}

static bool report(const struct request *request, char **paths, GError **error)
{
	struct report_options options = request->options;
	g_auto(GStrv) inputs = inputs_as_words(paths, &request->inputs);

	options.inputs = inputs;
	if (request->html && request->json)
		return fail_usage(error, "--html and --json are two forms of the report; give one");
	if (!choose_limit(request->limit, request->json, &options.limit, error) ||
	    (request->sort && !parse_sort_key(request->sort, &options.sort, error)))
		return false;

	owned(profile) profile = inputs_read(paths, &request->inputs, error);
	if (!profile)
		return false;
	name_stripped_functions(profile, options.binaries);

	owned(report) report = report_new(profile, &options, error);
	struct terminal terminal = terminal_open(stdout);

	if (!report)
		return false;
	if (request->html)
		return write_page(request, report, error);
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
		{"function", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &request.options.functions,
		 "Show the hottest lines, code and calls of this name or glob; may be repeated",
		 "NAME"},
		{"module", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &request.options.modules,
		 "Show only the files that match; may be repeated", "GLOB"},
		{"binary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request.options.binaries,
		 "A profiled file, its unstripped copy or its debug file; may be repeated", "PATH"},
		{"sort", 's', 0, G_OPTION_ARG_FILENAME, &request.sort, SORT_HELP, "KEY"},
		{"limit", 'n', 0, G_OPTION_ARG_INT, &request.limit, LIMIT_HELP, "N"},
		{"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "Print JSON", NULL},
		{"html", 0, 0, G_OPTION_ARG_FILENAME, &request.html,
		 "Write a web page that needs no network", "OUT"},
		DEBUG_OPTIONS,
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
		    "  bpfprof report app.bpfprof --binary build/app.unstripped\n"
		    "  bpfprof report app.bpfprof --html app.html\n"
		    "  bpfprof report profiles/ --module 'libc.so*' --sort entries\n",
	.run = run,
};
