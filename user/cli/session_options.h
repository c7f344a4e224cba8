/* The command lines of attach, run and top. */
#pragma once

#include "cli/command.h"
#include "collect/capture.h"

/* The commands that capture, as bits, since they share options. */
enum session_kind {
	SESSION_ATTACH = 1 << 0,
	SESSION_RUN = 1 << 1,
	SESSION_TOP = 1 << 2,
};

struct session_options {
	enum session_kind kind;
	struct capture_options capture;
	struct recording_options recording;
	uint64_t duration_ns; /* 0 for no limit. */
	char *path;
	GStrv operands;
	GStrv units, cgroups, names; /* Targets besides the operands. Each may be NULL. */
	GStrv containers, pods, namespaces, labels;
};

/* `own` has further options that only this command takes, or is NULL. */
bool session_options_parse(struct session_options *options, const struct command *command,
			   enum session_kind kind, const GOptionEntry *own, char **argv,
			   GError **error);
void session_options_clear(struct session_options *options);
