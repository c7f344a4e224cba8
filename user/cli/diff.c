#include "report/diff/diff.h"

#include "base/output.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "cli/diff_sides.h"
#include "cli/naming.h"
#include "report/html/html.h"

struct request {
	input_options inputs;
	GStrv modules;
	char *measure, *min_overlap, *html;
	gboolean json;
	int limit;
};

static void request_done(struct request *request)
{
	input_options_done(&request->inputs);
	g_strfreev(request->modules);
	g_free(request->measure);
	g_free(request->min_overlap);
	g_free(request->html);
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

static bool write_page(const struct request *request, const struct diff *diff, GError **error)
{
	owned(output) output = output_open(request->html, OUTPUT_EXPORT, error);
	if (!output)
		return false;

	g_autoptr(GString) page = diff_html(diff);
	return output_commit(output, page->str, page->len, error);
}

static bool compare(const struct request *request, char **paths, GError **error)
{
	struct report_options options = {.modules = request->modules};
	enum measure measure = MEASURE_BEST;
	double least = 0;

	if (request->html && request->json)
		return fail_usage(error, "--html and --json are two forms of the result; give one");
	if (!choose_limit(request->limit, request->json, &options.limit, error) ||
	    (request->measure && !parse_measure(request->measure, &measure, error)) ||
	    (request->min_overlap && !parse_percent(request->min_overlap, &least, error)))
		return false;
	if (least > 1)
		return fail_usage(error, "--min-overlap takes at most 100%%");

	struct profile *sides[SIDES];
	if (!diff_sides_read(paths, &request->inputs, sides, error))
		return false;
	name_stripped_functions(sides[BEFORE], NULL);
	name_stripped_functions(sides[AFTER], NULL);

	owned(profile) first = sides[BEFORE];
	owned(profile) second = sides[AFTER];
	owned(report) before = report_new(first, &options, error);
	owned(report) after = before ? report_new(second, &options, error) : NULL;
	owned(diff) diff = after ? diff_new(before, after, measure, error) : NULL;

	if (!diff)
		return false;
	if (!request->html)
		print(request, diff);
	else if (!write_page(request, diff, error))
		return false;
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
		{"html", 0, 0, G_OPTION_ARG_FILENAME, &request.html,
		 "Write a web page of all changes, with a differential flame graph", "OUT"},
		{"keep-going", 'k', 0, G_OPTION_ARG_NONE, &request.inputs.keep_going,
		 "Name and skip a folder's profiles that cannot be read", NULL},
		{"sample", 0, 0, G_OPTION_ARG_INT, &request.inputs.sample,
		 "Of a side's profiles in S3, take only N, spread over time", "N"},
		DEBUG_OPTIONS,
		STORED_OPTIONS(&request.inputs.stored),
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) paths = command_parse(command, options, argv, 0, ANY_NUMBER, error);

	return paths && compare(&request, paths, error) ? EXIT_OK : EXIT_FAILED;
}

const struct command diff_command = {
	.name = "diff",
	.arguments = "BEFORE AFTER",
	.summary = "Show what got hotter or colder, also from one build to another",
	.examples =
		"Each side is a profile or a folder of them. With --unit or --store, or after an\n"
		"s3://BUCKET/PREFIX, it may be a build id, a day, or a period FROM..UNTIL. "
		"Without\n"
		"sides, the unit's last two builds are compared.\n\n"
		"Examples:\n"
		"  bpfprof diff monday.bpfprof friday.bpfprof\n"
		"  bpfprof diff monday.bpfprof friday.bpfprof --html changes.html\n"
		"  bpfprof diff stored.bpfprof fresh/ --min-overlap 80%\n"
		"  sudo bpfprof diff --unit app\n"
		"  sudo bpfprof diff --unit app 14d..7d 7d..now\n",
	.run = run,
};
