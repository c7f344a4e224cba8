/* What a capture and its recordings are asked to do. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

#define DEFAULT_HEAP_INTERVAL (32 << 10)
#define LONGEST_HEAP_INTERVAL (1 << 30)

enum exactness {
	EXACT_NOTHING, /* Samples, within the budget. */
	EXACT_CALLS,
	EXACT_EDGES,
};

/* Where branch records come from. */
enum source_choice {
	SOURCE_AUTO,
	SOURCE_LOOK_AHEAD,
	SOURCE_HARDWARE,
};

struct capture_options {
	double overhead; /* As a fraction of the targets' CPU time. */
	enum exactness exact;
	enum source_choice source;
	bool no_breakpoints;
	bool contexts;
	uint64_t heap_interval; /* The mean number of bytes between sampled blocks; 0 for none. */
	/* A process that runs exec leaves its recording, and can join another. */
	bool ends_at_exec;
};

struct recording_options {
	bool probes;	  /* Uprobes on cold code, within the budget. */
	bool no_children; /* Follows no forks, unless they would inherit uprobes. */
	bool wasm;	  /* Reads the WebAssembly modules of Node processes. */
	GStrv modules; /* Globs for the files that get probes; NULL means each main executable. */
	GStrv only;    /* Globs for the functions that do; NULL means all. */
	GStrv roots;   /* Globs for the roots of calling contexts, or NULL. */
	/*
	 * We started the command under ptrace, and a process that we trace stays stopped until
	 * recording_catch_up() has run.
	 */
	bool is_supervised;
	bool is_held_for_life; /* We trace every process, and it waits at each new library too. */
	bool is_unattended;    /* Probes that would be unsafe are left out, and are no failure. */
	void (*on_leave)(pid_t pid, void *data); /* A process has exited. May be NULL. */
	void *data;
};

struct recording_progress {
	uint64_t wall_ns, cpu_ns; /* These and the cost are of the open window. */
	uint64_t cost_ns;
	uint64_t samples, probe_hits;
	unsigned probes, processes;
};
