/*
 * Adds the selected processes to a recording: those that exist now, their descendants, and any that
 * match later.
 */
#pragma once

#include "cli/selection.h"

struct process_watcher;

/* Adds the processes that exist now. Borrows its arguments, so it is freed before them. */
struct process_watcher *process_watcher_new(const struct selection *selection,
					    struct capture *capture, struct recording *recording,
					    bool no_children, GError **error);
void process_watcher_free(struct process_watcher *watcher);

/* Tells the user which processes were added at the start. */
void process_watcher_announce(const struct process_watcher *watcher);

/* Call it when a process has left the recording, since another may come to have its pid. */
void process_watcher_forget(struct process_watcher *watcher, pid_t pid);

/* Whether all processes have exited, and the wait for a new match has run out. */
bool process_watcher_is_done(const struct process_watcher *watcher);
