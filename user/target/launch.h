/* Starts a command and holds it before its first instruction. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

enum supervision {
	SUPERVISE_NOTHING,
	SUPERVISE_PROCESSES, /* Each process waits for the observer at fork, exec and exit, */
	SUPERVISE_LOADING,   /* and while the loader maps its libraries, */
	SUPERVISE_LIBRARIES, /* or whenever it maps code, which slows every system call. */
};

/* `pid` is a stopped process whose mappings have changed, or 0 if one has only just begun. */
typedef void launch_observer(pid_t pid, void *data);

struct launch {
	pid_t pid;
	bool is_released, has_exited;
	int status; /* As a shell gives it. */
	enum supervision supervision;
	launch_observer *observer; /* May be cleared at any time. */
	void *data;
};

/* The command gets `mask` as its signal mask. */
struct launch *launch_new(char **command, const sigset_t *mask, GError **error);

/* Kills a command that was never released. */
void launch_free(struct launch *launch);
DEFINE_OWNED(launch, launch_free)

void launch_release(struct launch *launch, enum supervision supervision, launch_observer *observer,
		    void *data);

/* Call it at each SIGCHLD. */
void launch_poll(struct launch *launch);
