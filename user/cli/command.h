/* What every subcommand is, and how it reads its arguments. */
#pragma once

#include "base/error.h"

struct command {
	const char *name;
	const char *arguments; /* As shown after the name in the help. */
	const char *summary;
	const char *examples; /* Closes the help; may be NULL. */
	/* argv[0] is the command's name. Returns the exit status, unless it sets *error. */
	int (*run)(const struct command *command, int argc, char **argv, GError **error);
};

#define ANY_NUMBER G_MAXINT

/*
 * Fills in `options` (which may be NULL), and answers --help by exiting. Returns the other
 * arguments, of which there must be between `fewest` and `most`. Options that take text use
 * G_OPTION_ARG_FILENAME, which passes bytes through whatever the locale.
 * Only a list or a callback may be given two values.
 */
GStrv command_parse(const struct command *command, const GOptionEntry *options, char **argv,
		    int fewest, int most, GError **error);
