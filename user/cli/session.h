/* The life of a capture under attach, run or top: from its start to the written profile. */
#pragma once

#include "cli/checkpoint_schedule.h"
#include "cli/process_watcher.h"
#include "cli/session_options.h"
#include "cli/session_output.h"
#include "cli/session_signals.h"
#include "target/launch.h"

struct session {
	struct session_options options;
	struct signals *signals;
	struct session_output *output;
	struct capture *capture;
	struct recording *recording;
	struct selection *selection;
	struct process_watcher *watcher;
	struct launch *launch;	    /* Only for run. */
	uint64_t unrecorded_cpu_ns; /* What our children had used when the capture began. */
	struct checkpoint_schedule checkpoints;
	unsigned checkpoint_timer;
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

/*
 * Checks that the profile can be written, then begins to capture the launched command, or else what
 * the command line names.
 */
bool session_start(struct session *session, GError **error);

/* Runs the main loop until a signal, -d, `is_over` or the targets' exit ends the capture. */
void session_wait(struct session *session);

/* Ends the capture, and returns its last window. */
struct profile *session_stop(struct session *session);

/* Waits for the end, stops the capture, writes the profile and prints a summary. */
bool session_finish(struct session *session, GError **error);

/* Runs the main loop until the launched command has exited. */
void session_wait_for_command(struct session *session);
