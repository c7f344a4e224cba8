#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "cli/inputs.h"
#include "cli/naming.h"
#include "flow/module.h"
#include "formats/format.h"

/* Finds --format before parsing, since the parser needs that format's own flags. */
static const char *peek_format_name(char **argv)
{
	const char *name = NULL;

	for (; *argv && strcmp(*argv, "--") != 0; argv++) {
		if (g_str_has_prefix(*argv, "--format="))
			name = *argv + strlen("--format=");
		else if (strcmp(*argv, "--format") == 0)
			name = argv[1];
	}
	return name;
}

static const struct format *find_format(const char *name)
{
	for (const struct format *const *format = formats; name && *format; format++) {
		if (g_ascii_strcasecmp(name, (*format)->name) == 0)
			return *format;
	}
	return NULL;
}

static void refuse_format(const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (const struct format *const *format = formats; *format; format++)
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", (*format)->name);
	if (name)
		fail_usage(error, "there is no format '%s'; choose one of: %s", name, names->str);
	else
		fail_usage(error, "--format is missing; choose one of: %s", names->str);
}

static bool has_flag(const struct format *format, const char *word)
{
	format_for_each_flag(own, format) {
		g_autofree char *flag = g_strconcat("--", own->name, NULL);

		if (strcspn(word, "=") == strlen(flag) && g_str_has_prefix(word, flag))
			return true;
	}
	return false;
}

/*
 * The parser knows only the chosen format's flags, so this says which format an unknown one is for.
 */
static void explain_foreign_flag(const struct format *chosen, char **argv, GError **error)
{
	for (; *argv && strcmp(*argv, "--") != 0; argv++) {
		g_autoptr(GString) owners = g_string_new(NULL);

		for (const struct format *const *format = formats; *format; format++) {
			if (has_flag(*format, *argv))
				g_string_append_printf(owners, "%s%s", owners->len ? ", " : "",
						       (*format)->name);
		}
		if (owners->len == 0 || (chosen && has_flag(chosen, *argv)))
			continue;
		g_clear_error(error);
		if (chosen)
			fail_usage(error,
				   "the format %s has no %.*s; leave it out, or choose one that "
				   "has: %s",
				   chosen->name, (int)strcspn(*argv, "="), *argv, owners->str);
		else
			fail_usage(error, "%.*s needs one of these after --format: %s",
				   (int)strcspn(*argv, "="), *argv, owners->str);
		return;
	}
}

static char *describe_formats(const char *examples)
{
	GString *text = g_string_new("Formats:\n");

	for (const struct format *const *format = formats; *format; format++) {
		g_string_append_printf(text, "  %-19s%s", (*format)->name, (*format)->summary);
		format_for_each_flag(own, *format)
			g_string_append_printf(text, " [--%s]", own->name);
		g_string_append_c(text, '\n');
	}
	g_string_append_printf(
		text, "\nWith --format, --help also explains that format's flags.\n\n%s", examples);
	return g_string_free(text, FALSE);
}

/* The format that --format names, which may be none, and the values of its own flags. */
struct choice {
	const struct format *format;
	char *settings;
};

static struct choice choose_format(char **argv)
{
	const struct format *format = find_format(peek_format_name(argv));

	return (struct choice){format, format ? g_malloc0(format->settings_size) : NULL};
}

static void choice_done(struct choice *choice)
{
	if (!choice->settings)
		return;
	format_for_each_flag(flag, choice->format) {
		void *member = choice->settings + flag->offset;

		if (flag->type == FLAG_TEXT)
			g_free(*(char **)member);
		else if (flag->type == FLAG_LIST)
			g_strfreev(*(char ***)member);
	}
	g_free(choice->settings);
}

static void add_own_flags(GArray *options, const struct choice *choice)
{
	format_for_each_flag(flag, choice->format) {
		const GOptionEntry entry = {
			.long_name = flag->name,
			.arg = (GOptionArg)flag->type,
			.arg_data = choice->settings + flag->offset,
			.description = flag->help,
			.arg_description = flag->value_name,
		};

		g_array_append_val(options, entry);
	}
}

static GStrv parse(const struct command *command, const GOptionEntry *common,
		   const struct choice *choice, char **argv, GError **error)
{
	g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
	g_autofree char *closing_help = describe_formats(command->examples);
	struct command described = *command;

	for (; common->long_name; common++)
		g_array_append_vals(options, common, 1);
	if (choice->format)
		add_own_flags(options, choice);
	described.examples = closing_help;
	return command_parse(&described, (void *)options->data, argv, 0, ANY_NUMBER, error);
}

static bool export_module(const struct format *format, struct export_job job, const char *path,
			  GError **error)
{
	owned(flow) flow = flow_open(job.profile, job.module_glob, job.binary_path, error);

	job.flow = flow;
	if (!flow || !format_export(format, &job, path, error))
		return false;
	if (flow_dropped_records(flow))
		log_warning("left out %s branch records that do not fit the code of %s",
			    format_count(flow_dropped_records(flow)).text,
			    binary_path(flow_binary(flow)));
	return true;
}

static int run(const struct command *command, G_GNUC_UNUSED int argc, char **argv, GError **error)
{
	g_autofree char *name = NULL, *path = NULL, *glob = NULL, *binary = NULL;
	g_auto(input_options) inputs = {0};
	const GOptionEntry options[] = {
		{"format", 0, 0, G_OPTION_ARG_FILENAME, &name, "One of the formats below", "NAME"},
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
		 "Where to write: - is standard output, and .zst compresses", "OUT"},
		{"module", 0, 0, G_OPTION_ARG_FILENAME, &glob,
		 "Which file's counts (default: the main executable)", "GLOB"},
		{"binary", 0, 0, G_OPTION_ARG_FILENAME, &binary,
		 "That file or its unstripped copy (default: where it was)", "PATH"},
		DEBUG_OPTIONS,
		INPUT_OPTIONS(&inputs),
		G_OPTION_ENTRY_NULL,
	};
	__attribute__((cleanup(choice_done))) struct choice choice = choose_format(argv);
	const struct format *format = choice.format;
	g_auto(GStrv) operands = parse(command, options, &choice, argv, error);

	if (!operands) {
		explain_foreign_flag(format, argv, error);
		return EXIT_USAGE;
	}
	if (!format || !name) {
		refuse_format(name, error);
		return EXIT_USAGE;
	}
	if (!path) {
		fail_usage(error, "-o is missing; name the output, or - for standard output");
		return EXIT_USAGE;
	}

	inputs.prefers_one_build = format->needs_binary && !glob && !binary;

	owned(profile) profile = inputs_read(operands, &inputs, error);
	if (!profile)
		return EXIT_FAILED;
	name_stripped_functions(profile, (char *[]){binary, NULL});

	struct export_job job = {.profile = profile,
				 .module_glob = glob,
				 .binary_path = binary,
				 .settings = choice.settings};
	bool exported = format->needs_binary ? export_module(format, job, path, error)
					     : format_export(format, &job, path, error);
	return exported ? EXIT_OK : EXIT_FAILED;
}

const struct command export_command = {
	.name = "export",
	.arguments = "FILE... --format NAME -o OUT",
	.summary = "Write a profile in the format of an optimizer or a viewer",
	.examples =
		"Examples:\n"
		"  bpfprof export app.bpfprof --format bolt -o app.fdata\n"
		"  bpfprof export app.bpfprof --format bolt --module 'libfoo*' -o foo.fdata.zst\n"
		"  bpfprof export app.bpfprof --format link-order --linker gold -o app.order\n"
		"  bpfprof export app.bpfprof --format propeller -o layout/\n",
	.run = run,
};
