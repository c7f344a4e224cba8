/*
 * What collectors work on: recordings, their processes (members), and the state that all of them
 * share. include/tracking.h explains what a `space` is.
 */
#pragma once

#include "collect/core/budget.h"
#include "collect/core/options.h"
#include "collect/core/window.h"
#include "collect/kernel/tracker.h"
#include "target/history.h"

struct shared_state {
	struct capture_options options;
	struct budget *budget;
	struct tracker *tracker;
	struct unwinder *unwinder; /* NULL without --contexts and --heap. */
	GPtrArray *maps;	   /* Of struct bpf_map: the tracker's and the unwinder's. */
	GHashTable *members;	   /* By serial number. */
	GHashTable *living;	   /* Those that have not exited, by pid. */
	GPtrArray *recordings;
};

/* A group of processes, whose counts become one profile for each window. */
struct recording {
	struct shared_state *shared;
	struct recording_options options;
	/* Its number in the tracker, which counts missed processes for each recording. */
	uint32_t family;
	struct window *window;
	GArray *collectors; /* Of struct collector: the shared ones, and its own once started. */
	GPtrArray *members; /* Those that have exited stay until their counts are drained. */
	unsigned live_members;
	bool is_started, is_finishing;
	uint64_t cpu_ns; /* Of all its processes, while it had them. */
};

/* A process of a recording. */
struct member {
	struct recording *recording;
	pid_t pid;
	uint32_t global_pid, serial;
	struct history *history;
	const struct image *executable; /* As of its latest mappings, or NULL. */
	struct image *generated;	/* Its code that is in no file, or NULL. */
	uint64_t cpu_ns;		/* At the last reading. */
	uint64_t program_started_ns, exited_ns;
	uint64_t scanned_ns; /* When its mappings were last read. */
	bool needs_scan, has_exited;
	bool is_in_last_drain; /* It had exited when this drain began, so the drain has its last
				  counts. */
};

/* Call it before loading a BPF object, to make that use the shared maps. */
void share_maps_with(const struct shared_state *shared, struct bpf_object *object);

/* The process that has this space, or NULL if its counts are no longer wanted. */
struct member *member_by_space(const struct shared_state *shared, uint64_t space);

/*
 * The same, but first handles the pending notices, in case the process has only just been forked.
 * Do not call it from a notice's handler.
 */
struct member *await_member_by_space(const struct shared_state *shared, uint64_t space);

/* The live process of any recording that has this pid, or NULL. */
struct member *member_by_pid(const struct shared_state *shared, pid_t pid);

/* Reads the clocks of its processes, and returns recording->cpu_ns. */
uint64_t recording_cpu_ns(struct recording *recording);

/* Adds the CPU time that it has used since the last reading to its recording's. */
void member_set_clock(struct member *member, uint64_t cpu_ns);

/*
 * The process's current space. It is 0 once the process has exited, when its pid may belong to
 * another.
 */
uint64_t member_space(const struct member *member);

static inline void member_lose(const struct member *member, enum loss loss)
{
	member->recording->window->profile->losses[loss]++;
}

/*
 * Whether we trace it, so that it stops at each fork and exec and runs no code that we have not
 * seen.
 */
bool member_is_held(const struct member *member);

/*
 * The mapping that held an address in one of the process's spaces, or NULL if that is not certain.
 */
const struct mapping *member_find(const struct member *member, uint64_t space, uint64_t address);

/* The mapping of that file's code among the process's latest mappings, or NULL. */
const struct mapping *member_mapping_of(const struct member *member, const struct image *image);
