/* The life of a capture under attach, run or top: from its start to the written profile. */
#pragma once

#include "base/output.h"
#include "cli/session_options.h"
#include "cli/session_signals.h"
#include "target/launch.h"

struct session {
	struct session_options options;
	struct signals *signals;
	struct output *output;
	struct capture *capture;
	struct recording *recording;
	struct launch *launch; /* Only for run. */
	bool is_over;
};

/*
 * Reads the arguments, and from then on holds back the signals that end a capture. `own` has
 * options that only this command takes, or is NULL.
 */
struct session *session_new(const struct command *command, enum session_kind kind,
			    const GOptionEntry *own, char **argv, GError **error);
void session_free(struct session *session);
DEFINE_OWNED(session, session_free)

/* The first operand. Failure is a usage error. */
bool session_pid(const struct session *session, pid_t *pid, GError **error);

/* Checks that the profile can be written, then begins to capture the process and its workers. */
bool session_start(struct session *session, pid_t pid, GError **error);

/* Until the capture ends. Then writes the profile and sums it up. */
bool session_finish(struct session *session, GError **error);

/* Until the launched command has exited. */
void session_wait_for_command(struct session *session);
