/* Brings a selection into a recording: its processes, their descendants, and later matches. */
#pragma once

#include "cli/selection.h"

struct follower;

/* Adds the processes that exist now. Borrows its arguments, so it is freed before them. */
struct follower *follower_new(const struct selection *selection, struct capture *capture,
			      struct recording *recording, bool no_children, GError **error);
void follower_free(struct follower *follower);

/* Tells the user which those were. */
void follower_announce(const struct follower *follower);

/* Call it when a process has left the recording, since another may come to have its pid. */
void follower_forget(struct follower *follower, pid_t pid);

/* Whether all have exited, and no successor is waited for any longer. */
bool follower_is_done(const struct follower *follower);
