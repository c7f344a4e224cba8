/* What attach and run share: their options, and a capture from its start to the written profile. */
#pragma once

#include "base/output.h"
#include "cli/command.h"
#include "collect/capture.h"
#include "target/launch.h"

struct session {
	struct capture_options capture_options;
	struct recording_options recording_options;
	uint64_t duration_ns; /* 0 for no limit. */
	char *path;
	GStrv operands;

	struct output *output;
	struct capture *capture;
	struct recording *recording;
	struct launch *launch; /* NULL for attach. */
	sigset_t inherited_mask;
	int signals;
	bool is_over;
	bool is_live; /* Top: no profile is written. */
};

/* Reads the arguments, and from then on holds back the signals that end a capture. */
struct session *session_new(const struct command *command, char **argv, int most_operands,
			    GError **error);
/* The same for top, which has `options` of its own and shares only those about the budget. */
struct session *session_new_live(const struct command *command, const GOptionEntry *options,
				 char **argv, GError **error);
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
