/* Holds back the signals that would end or stop a capture, and hands them to the main loop. */
#pragma once

#include <signal.h>

#include "base/error.h"

struct signal_handlers {
	void (*on_end)(int signal, bool is_from_terminal, void *data);
	void (*on_restart)(void *data);
	void (*on_child)(void *data);
	/* Returns whether bpfprof may now stop, as job control asks. */
	bool (*prepare_to_stop)(void *data);
};

struct signals {
	sigset_t inherited_mask;
	int fd;
	unsigned source;
	const struct signal_handlers *handlers;
	void *data;
};

struct signals *signals_new(const struct signal_handlers *handlers, void *data, GError **error);

/* The signals stay blocked, so that a late one does not change the exit status. */
void signals_free(struct signals *signals);
