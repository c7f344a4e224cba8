#include "cli/session.h"

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	owned(session) session = session_new(command, SESSION_ATTACH, NULL, argv, error);

	if (!session || !session_start(session, error))
		return EXIT_FAILED;
	process_watcher_announce(session->watcher);
	return session_finish(session, error) ? EXIT_OK : EXIT_FAILED;
}

const struct command attach_command = {
	.name = "attach",
	.arguments = "PID...",
	.summary = "Profile running processes, until Ctrl-C, -d or their exit",
	.examples = "Name them by pid or by the flags above. Their descendants come along.\n"
		    "--container, --pod, --namespace and --label narrow one another.\n"
		    "SIGUSR1 drops the counts so far, as after a warm-up.\n\n"
		    "Examples:\n"
		    "  sudo bpfprof attach 1234 -d 3m -o app.bpfprof\n"
		    "  sudo bpfprof attach --unit nginx -d 3m\n"
		    "  sudo bpfprof attach --namespace shop --pod web --container server -d 3m\n"
		    "  sudo bpfprof attach 1234 --exact --only 'Parser::*'\n",
	.run = run,
};
