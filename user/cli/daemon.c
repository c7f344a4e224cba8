#include "service/daemon.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/debug_options.h"
#include "service/config.h"

static bool check(const char *path, GError **error)
{
	owned(config) config = config_read(path, error);
	g_autofree char *name = text_printable(path);

	if (config)
		printf("%s is valid, with %u target%s\n", name, config->targets->len,
		       plural(config->targets->len));
	return config;
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	g_autofree char *path = NULL;
	gboolean only_checks = FALSE;
	const GOptionEntry options[] = {
		{"config", 'c', 0, G_OPTION_ARG_FILENAME, &path,
		 "The configuration (default: " DEFAULT_CONFIG_PATH ")", "FILE"},
		{"check", 0, 0, G_OPTION_ARG_NONE, &only_checks,
		 "Only say whether the configuration is valid", NULL},
		DEBUG_DIR_OPTION,
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) operands = command_parse(command, options, argv, 0, 0, error);

	return operands && (only_checks ? check : daemon_run)(path ?: DEFAULT_CONFIG_PATH, error)
		       ? EXIT_OK
		       : EXIT_FAILED;
}

const struct command daemon_command = {
	.name = "daemon",
	.arguments = "",
	.summary = "Profile the configured services all the time",
	.examples =
		"SIGHUP reloads the configuration. SIGTERM writes the open windows and stops.\n\n"
		"Examples:\n"
		"  bpfprof daemon --check\n"
		"  sudo systemctl enable --now bpfprof\n",
	.run = run,
};
