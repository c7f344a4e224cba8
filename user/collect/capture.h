/*
 * A capture is the loaded BPF programs and one budget. It holds recordings, each a family of
 * processes whose counts become profiles. All its work happens in GLib's default main loop.
 */
#pragma once

#include <sys/types.h>

#include "profile/profile.h"

#define DEFAULT_OVERHEAD 0.01
#define LOWEST_OVERHEAD 0.001
#define HIGHEST_OVERHEAD 0.2
#define DEFAULT_HEAP_INTERVAL (32 << 10)
#define LONGEST_HEAP_INTERVAL (1 << 30)

enum exactness {
	EXACT_NOTHING, /* Samples and probes, within the budget. */
	EXACT_CALLS,
	EXACT_EDGES,
};

struct capture_options {
	double overhead; /* As a fraction of the targets' CPU time. */
	enum exactness exact;
	bool contexts;
	uint64_t heap_interval; /* The mean number of bytes between sampled blocks; 0 for none. */
	bool wakes_seldom;	/* Once a second, unless there are probes to watch. */
	bool ends_at_exec; /* A process that runs exec leaves its recording, and can join another.
			    */
};

struct recording_options {
	bool no_probes;
	bool no_children; /* Follows no forks. */
	bool wasm;	  /* Reads the WebAssembly modules of Node processes. */
	GStrv modules; /* Globs for the files that get probes; NULL means each main executable. */
	GStrv only;    /* Globs for the functions that do; NULL means all. */
	GStrv roots;   /* Globs for the roots of calling contexts, or NULL. */
	/* Its processes wait for recording_catch_up() at each fork, exec and new library. */
	bool is_supervised;
	void (*on_empty)(void *data);		 /* The last process has exited. May be NULL. */
	void (*on_leave)(pid_t pid, void *data); /* Any process has. May be NULL. */
	void *data;
};

struct recording_progress {
	uint64_t wall_ns, cpu_ns; /* These and the cost are of the open window. */
	uint64_t cost_ns;
	uint64_t samples, probe_hits;
	unsigned probes, processes;
};

struct capture;
struct recording;

struct capture *capture_new(const struct capture_options *options, GError **error);

/* Free its recordings first. Returns once every probe is gone. */
void capture_free(struct capture *capture);
DEFINE_OWNED(capture, capture_free)

void capture_set_overhead(struct capture *capture, double overhead);

/* Whether any recording has the process, perhaps as the child of another. */
bool capture_follows(struct capture *capture, pid_t pid);

/* Copies the options. */
struct recording *recording_new(struct capture *capture, const struct recording_options *options);
void recording_free(struct recording *recording);
DEFINE_OWNED(recording, recording_free)

/* At any time. Children that it starts from now on are added too. */
bool recording_add_process(struct recording *recording, pid_t pid, GError **error);

/* Undoes that, and drops what the process has counted since the last drain. */
void recording_remove_process(struct recording *recording, pid_t pid);

unsigned recording_processes(const struct recording *recording);

/* A reference to the open window's array of struct image, which is complete once that closes. */
GPtrArray *recording_images(const struct recording *recording);

/* Plants the probes of an exact capture, and opens the first window. */
bool recording_start(struct recording *recording, GError **error);

/*
 * Takes note of new processes, and of what the stopped process `pid` (or none, if 0) has mapped, so
 * that no code runs unprobed.
 */
void recording_catch_up(struct recording *recording, pid_t pid);

/* Returns once the probes that need watching to keep the budget are gone. Ticks plant them anew. */
void recording_withdraw_probes(struct recording *recording);

/* Closes the window and opens the next. The profile is sorted. */
struct profile *recording_take(struct recording *recording);

/* The last window. */
struct profile *recording_finish(struct recording *recording);

struct recording_progress recording_progress(struct recording *recording);
