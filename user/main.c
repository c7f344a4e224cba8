#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/command.h"

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
	NULL,
};

static void print_help(FILE *out)
{
	fputs("Usage: bpfprof COMMAND [OPTIONS]\n\n"
	      "Profile a running program, for BOLT and profile-guided compilers.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
	fputs("\n'bpfprof COMMAND --help' describes one; 'bpfprof --version' gives the version.\n",
	      out);
}

static int dispatch(int argc, char **argv, GError **error)
{
	if (argc == 0) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[0])) {
		print_help(stdout);
		return EXIT_OK;
	}
	if (strcmp(argv[0], "--version") == 0) {
		puts("bpfprof " BPFPROF_VERSION);
		return EXIT_OK;
	}
	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp(argv[0], (*command)->name) == 0)
			return (*command)->run(*command, argc, argv, error);
	}
	fail_usage(error, "there is no command '%s'; see 'bpfprof --help'", argv[0]);
	return EXIT_USAGE;
}

/*
 * Fills any closed standard stream, or a file that we open would take its number and get our
 * messages. Writes to it still fail.
 */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return;
	}
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	fill_closed_streams();
	/* Only the character set: numbers are written the same way everywhere. */
	setlocale(LC_CTYPE, "");

	int status = dispatch(argc - 1, argv + 1, &error);
	if (!error && (fflush(stdout) != 0 || ferror(stdout)))
		fail(&error, "cannot write to standard output: %m");
	if (!error)
		return status;
	log_error("%s", error->message);
	return error_exit_status(error);
}
