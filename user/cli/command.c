#include "cli/command.h"

#include <string.h>

GStrv command_parse(const struct command *command, const GOptionEntry *options, char **argv,
		    int fewest, int most, GError **error)
{
	g_autofree char *program = g_strconcat("bpfprof ", command->name, NULL);
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_auto(GStrv) arguments = g_strdupv(argv);
	g_auto(GStrv) operands = NULL;
	g_autoptr(GError) cause = NULL;
	const GOptionEntry rest[] = {
		{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL,
		 command->arguments},
		G_OPTION_ENTRY_NULL,
	};

	g_set_prgname(program);
	g_option_context_set_summary(context, command->summary);
	g_option_context_set_description(context, command->examples);
	if (options)
		g_option_context_add_main_entries(context, options, NULL);
	g_option_context_add_main_entries(context, rest, NULL);
	if (!g_option_context_parse_strv(context, &arguments, &cause)) {
		fail_usage(error, "%s; see '%s --help'", cause->message, program);
		return NULL;
	}

	int count = operands ? (int)g_strv_length(operands) : 0;
	if (count < fewest || count > most) {
		fail_usage(error, "too %s arguments; usage: %s [OPTIONS] %s",
			   count < fewest ? "few" : "many", program, command->arguments);
		return NULL;
	}
	return operands ? g_steal_pointer(&operands) : g_new0(char *, 1);
}
