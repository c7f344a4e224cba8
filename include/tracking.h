/* How the BPF programs know the processes that a capture follows, and tell user space of changes.
 */
#pragma once

#include "fixed_types.h"

#define MAX_TRACKED_PROCESSES 16384

/*
 * Counts are keyed by address and by space: a process, the program that it runs, and a generation
 * that rises whenever code is unmapped. Within one space an address never changes its meaning.
 */
#define SPACE_PROGRAM_SHIFT 24
#define SPACE_SERIAL_SHIFT 32
#define SPACE_GENERATION_MASK ((1ULL << SPACE_PROGRAM_SHIFT) - 1)

/* Unlike a pid, a serial number is never reused. It is not 0. */
static inline __u32 space_serial(__u64 space)
{
	return space >> SPACE_SERIAL_SHIFT;
}

/* The same for as long as one process runs one program. */
static inline __u64 space_program(__u64 space)
{
	return space >> SPACE_PROGRAM_SHIFT;
}

static inline bool spaces_share_program(__u64 a, __u64 b)
{
	return space_program(a) == space_program(b);
}

/* Keyed by the thread-group id in the initial pid namespace. */
struct tracked_process {
	__u64 space;
	__u64 code_pages;
	__u32 needs_scan; /* It has mapped code that user space has not been told of. */
	__u32 short_threads;
};

struct followed_task {
	__u64 space; /* 0 if it was followed already, or there is no room. */
	__u64 global_pid;
};

enum notice_kind {
	NOTICE_FORK,
	NOTICE_EXEC,
	NOTICE_MAPPINGS,
	NOTICE_MAIN_THREAD_EXIT,
	NOTICE_EXIT,
	NOTICE_MAP_FILLING,
	NOTICE_PROBE_HITS,
	NOTICE_STACKS_FILLING,
};

struct notice {
	__u32 kind;
	__u64 space;
	union {
		struct {
			__u64 parent_space;
			__u32 pid; /* In bpfprof's pid namespace. */
			__u32 global_pid;
			bool shares_memory; /* As after vfork. */
		} fork;
		struct {
			__u64 cpu_ns;
			__u32 short_threads;
		} exit;
		struct {
			__u32 set, site;
		} probe;
	};
};
