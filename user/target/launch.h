/* Starts a command, and holds its programs with ptrace until they have their probes. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

/* When a traced process waits for the observer. */
enum supervision {
	SUPERVISE_NOTHING,
	SUPERVISE_PROCESSES, /* At fork, exec and exit. */
	SUPERVISE_LOADING,   /* Also while the loader maps its libraries. */
	SUPERVISE_LIBRARIES, /* Also whenever it maps code, which slows every system call. */
};

/* `pid` is a stopped process whose mappings have changed, or 0 if one has only just begun. */
typedef void launch_observer(pid_t pid, void *data);

struct launch {
	pid_t pid;
	bool is_released, has_exited;
	int status; /* The exit status, as a shell would give it. */
	enum supervision supervision;
	bool holds_for_life;
	GHashTable *traced, *loading; /* Sets of threads. */
	launch_observer *observer;    /* NULL once every thread is to be let go. */
	void *data;
};

/* The command gets `mask` as its signal mask. */
struct launch *launch_new(char **command, const sigset_t *mask, GError **error);

/* Kills a command that was never released. */
void launch_free(struct launch *launch);
DEFINE_OWNED(launch, launch_free)

/*
 * Lets the command start. Unless `holds_for_life` is set, ptrace detaches from a program before its
 * own code runs, so that it can trace and be traced. A launcher stays traced, so that we catch the
 * programs that it starts.
 */
void launch_release(struct launch *launch, enum supervision supervision, bool holds_for_life,
		    launch_observer *observer, void *data);

/* Ends all tracing, and calls the observer no more. The command runs on. */
void launch_let_go(struct launch *launch);

/* Call it at each SIGCHLD. */
void launch_poll(struct launch *launch);
