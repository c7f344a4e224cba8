#include "cli/session.h"

static void catch_up(pid_t pid, void *recording)
{
	recording_catch_up(recording, pid);
}

static enum supervision supervision_for(const struct session *session, bool holds)
{
	const struct capture_options *options = &session->options.capture;

	if (options->exact && session->options.recording.modules)
		return SUPERVISE_LIBRARIES;
	/* Exact counts name callees in libraries, and a short program may end before any scan. */
	if (options->exact || options->contexts || options->heap_interval)
		return SUPERVISE_LOADING;
	return holds ? SUPERVISE_PROCESSES : SUPERVISE_NOTHING;
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	gboolean holds = FALSE;
	const GOptionEntry options[] = {
		{"hold", 0, 0, G_OPTION_ARG_NONE, &holds,
		 "Keep tracing it, for exact counts across fork, exec and dlopen", NULL},
		G_OPTION_ENTRY_NULL,
	};
	owned(session) session = session_new(command, SESSION_RUN, options, argv, error);

	if (!session)
		return EXIT_USAGE;
	session->options.recording.is_supervised = true;
	session->options.recording.is_held_for_life = holds;
	session->launch =
		launch_new(session->options.operands, &session->signals->inherited_mask, error);
	if (!session->launch || !session_start(session, error))
		return EXIT_FAILED;
	launch_release(session->launch, supervision_for(session, holds), holds, catch_up,
		       session->recording);
	session_finish(session, error);
	session_wait_for_command(session);
	return session->launch->status;
}

const struct command run_command = {
	.name = "run",
	.arguments = "-- COMMAND [ARGUMENT...]",
	.summary = "Profile a command from its first instruction, and exit with its status",
	.examples = "Examples:\n"
		    "  sudo bpfprof run -- ./app input.txt\n"
		    "  sudo bpfprof run --exact=edges -o app.bpfprof -- ./app input.txt\n",
	.run = run,
};
