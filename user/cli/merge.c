#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "profile/file.h"

static bool merge(char **paths, const input_options *inputs, GError **error)
{
	if (!inputs->output)
		return fail_usage(error, "merge needs a file to write; give -o FILE");

	owned(output) output = output_open(inputs->output, OUTPUT_PROFILE, error);
	owned(profile) sum = output ? inputs_read(paths, inputs, error) : NULL;

	if (!sum || !profile_write(sum, output, error))
		return false;

	uint64_t captures = sum->totals[TOTAL_CAPTURES];
	log_info("wrote %s: %s capture%s, %s of CPU time", inputs->output,
		 format_count(captures).text, captures == 1 ? "" : "s",
		 format_duration(sum->totals[TOTAL_CPU_NS]).text);
	return true;
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	g_auto(input_options) inputs = {0};
	g_autofree char *output = NULL;
	const GOptionEntry options[] = {
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write the sum to FILE", "FILE"},
		INPUT_OPTIONS(&inputs),
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) paths = command_parse(command, options, argv, 0, ANY_NUMBER, error);

	inputs.output = output;
	return paths && merge(paths, &inputs, error) ? EXIT_OK : EXIT_FAILED;
}

const struct command merge_command = {
	.name = "merge",
	.arguments = "FILE|FOLDER... -o OUT",
	.summary = "Add profiles up into one",
	.examples = "Examples:\n"
		    "  bpfprof merge profiles/ -o fleet.bpfprof\n"
		    "  bpfprof merge night.bpfprof --weighted 3,peak.bpfprof -o day.bpfprof\n",
	.run = run,
};
