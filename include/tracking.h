/* How the BPF programs know the processes that a capture follows, and tell user space of changes.
 */
#pragma once

#include "fixed_types.h"

#define MAX_TRACKED_PROCESSES 16384
#define MAX_FAMILIES 1024 /* The most recordings at once. It must be a power of two. */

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
	__u64 memory;	 /* Its mm_struct. Within exec and exit a thread has another. */
	__u64 layout;	 /* The same in processes that have their code at the same addresses. */
	__u32 family;	 /* The number of its recording. Its children inherit it. */
	bool needs_scan; /* It has mapped code that user space has not been told of. */
	bool was_named;	 /* User space chose it; it is not a followed process's child. */
	bool keeps_children_out;
	__u8 own_namespace_level; /* How deep bpfprof's PID namespace is nested. */
};

struct followed_task {
	__u64 space; /* 0 if it was followed already, or there is no room. */
	__u64 global_pid;
};

enum notice_kind {
	NOTICE_FORK,
	NOTICE_EXEC,
	NOTICE_MAPPINGS,
	NOTICE_CODE_LIST,
	NOTICE_MAIN_THREAD_EXIT,
	NOTICE_EXIT,
	NOTICE_MAP_FILLING,
	NOTICE_PROBE_HITS,
	NOTICE_STACKS_FILLING,
	NOTICE_HEAP_PHASE,
};

struct notice {
	__u64 kind;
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
		} exit;
		struct {
			__u32 set, site;
		} probe;
		struct {
			char name[16];
			__u32 count;
		} code_list;
	};
};

#define MAX_LISTED_REGIONS 128
#define MAX_KNOWN_FILES 8192
#define FILE_OF_VDSO 1

struct code_region {
	__u64 start, end, offset;
	/*
	 * Identifies a file together with the executable that maps it, for as long as both are
	 * open.
	 */
	__u64 file;
};

/* NOTICE_CODE_LIST, cut after its last region: the mappings of a process that may soon be gone. */
struct code_list {
	struct notice notice;
	struct code_region regions[MAX_LISTED_REGIONS];
};

/* What the sampler last did on one CPU. It fills a cache line. */
struct cpu_activity {
	__u64 sampled_at_ns;
	__u64 space;
	__u64 layout;
	__u64 cost_ns; /* Of all samples so far, except those that `thread_on_trial` leaves out. */
	__u32 thread;  /* Its id in bpfprof's PID namespace. */
	/* While a trial is bound to a thread, only that thread's samples add to the cost. */
	__u32 thread_on_trial;
	__u64 padding[3];
};
