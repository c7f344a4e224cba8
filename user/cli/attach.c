#include "base/log.h"
#include "cli/session.h"

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	owned(session) session = session_new(command, SESSION_ATTACH, NULL, argv, error);
	pid_t pid;

	if (!session || !session_pid(session, &pid, error))
		return EXIT_USAGE;
	if (!session_start(session, pid, error))
		return EXIT_FAILED;
	log_info("capturing process %d", pid);
	return session_finish(session, error) ? EXIT_OK : EXIT_FAILED;
}

const struct command attach_command = {
	.name = "attach",
	.arguments = "PID",
	.summary = "Profile a running process, until Ctrl-C, -d or its exit",
	.examples = "SIGUSR1 drops the counts so far, as after a warm-up.\n\n"
		    "Examples:\n"
		    "  sudo bpfprof attach 1234 -d 3m -o app.bpfprof\n"
		    "  sudo bpfprof attach 1234 --exact --only 'Parser::*'\n",
	.run = run,
};
