#include "report/diff/diff.h"

#include "cli/command.h"
#include "cli/inputs.h"

struct request {
	input_options inputs;
	GStrv modules;
	char *measure, *min_overlap;
	gboolean json;
	int limit;
};

static void request_done(struct request *request)
{
	g_strfreev(request->modules);
	g_free(request->measure);
	g_free(request->min_overlap);
}

static struct profile *read_side(const struct request *request, char *path, GError **error)
{
	return inputs_read((char *[]){path, NULL}, &request->inputs, error);
}

static void print(const struct request *request, const struct diff *diff)
{
	struct terminal terminal = terminal_open(stdout);

	stdout_begin();
	if (request->json)
		diff_print_json(diff, stdout);
	else
		diff_print(diff, &terminal);
	stdout_end();
}

static bool compare(const struct request *request, char **paths, GError **error)
{
	struct report_options options = {.modules = request->modules};
	enum measure measure = MEASURE_BEST;
	double least = 0;

	if (!choose_limit(request->limit, request->json, &options.limit, error) ||
	    (request->measure && !parse_measure(request->measure, &measure, error)) ||
	    (request->min_overlap && !parse_percent(request->min_overlap, &least, error)))
		return false;
	if (least > 1)
		return fail_usage(error, "--min-overlap takes at most 100%%");

	owned(profile) first = read_side(request, paths[BEFORE], error);
	owned(profile) second = first ? read_side(request, paths[AFTER], error) : NULL;
	owned(report) before = second ? report_new(first, &options, error) : NULL;
	owned(report) after = before ? report_new(second, &options, error) : NULL;
	owned(diff) diff = after ? diff_new(before, after, measure, error) : NULL;

	if (!diff)
		return false;
	print(request, diff);
	return diff_require_overlap(diff, least, error);
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	__attribute__((cleanup(request_done))) struct request request = {.limit = NO_LIMIT_GIVEN};
	const GOptionEntry options[] = {
		{"by", 0, 0, G_OPTION_ARG_FILENAME, &request.measure,
		 "Compare only time, branches or entries (default: the best that both have)",
		 "MEASURE"},
		{"module", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &request.modules,
		 "Compare only the files that match; may be repeated", "GLOB"},
		{"min-overlap", 0, 0, G_OPTION_ARG_FILENAME, &request.min_overlap,
		 "Exit with status 1 if the overlap is lower", "PERCENT"},
		{"limit", 'n', 0, G_OPTION_ARG_INT, &request.limit, LIMIT_HELP, "N"},
		{"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "Print JSON", NULL},
		{"keep-going", 'k', 0, G_OPTION_ARG_NONE, &request.inputs.keep_going,
		 "Name and skip a folder's profiles that cannot be read", NULL},
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) paths = command_parse(command, options, argv, SIDES, SIDES, error);

	return paths && compare(&request, paths, error) ? EXIT_OK : EXIT_FAILED;
}

const struct command diff_command = {
	.name = "diff",
	.arguments = "BEFORE AFTER",
	.summary = "Show what got hotter or colder, also from one build to another",
	.examples = "Each side is a profile or a folder of them.\n\n"
		    "Examples:\n"
		    "  bpfprof diff monday.bpfprof friday.bpfprof\n"
		    "  bpfprof diff stored.bpfprof fresh/ --min-overlap 80%\n",
	.run = run,
};
