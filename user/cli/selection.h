/* The processes that the command line of attach or top names. */
#pragma once

#include "cli/session_options.h"
#include "target/pattern.h"

struct selection {
	GArray *pids;	  /* Of pid_t: first those given by number, then those that matched. */
	unsigned given;	  /* How many were given by number. */
	GArray *patterns; /* One for each --unit, --cgroup and --name, and each choice of
			     containers. */
	bool has_containers;
};

/* Fails unless each pid and each flag names a process that can be profiled. */
struct selection *selection_find(const struct session_options *options, GError **error);
struct selection *selection_of_process(pid_t pid);
void selection_free(struct selection *selection);
DEFINE_OWNED(selection, selection_free)

/*
 * The process to name the profile after: the first pid given, or else the first match that is not a
 * launcher such as a shell.
 */
pid_t selection_leader(const struct selection *selection);
