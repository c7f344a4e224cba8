/*
 * A collector observes one kind of thing, and adds it to the open windows. Each is a folder whose
 * only public name is its table of operations; none includes the capture or another collector.
 */
#pragma once

#include "collect/core/recording.h"
#include "stack_events.h"

/* Any operation but the first three may be NULL. `self` is what open() returned. */
struct collector_ops {
	/* One serves all recordings, and gets NULL for `recording` in the next two. */
	bool is_shared;
	/* It acts on forks, execs and new code as they happen, and must tick often. */
	bool is_prompt;

	bool (*is_wanted)(const struct capture_options *capture,
			  const struct recording_options *recording);
	/* A recording has its first processes by then. Nothing counts before resume(). */
	void *(*open)(struct commons *commons, struct recording *recording, GError **error);
	void (*close)(void *self);

	void (*tick)(void *self);
	bool (*is_filling)(void *self);
	void (*drain)(void *self);
	/* bpfprof is about to be stopped. Returns once nothing is left that needs watching. */
	void (*withdraw)(void *self);

	/* The life of a window: resume, then stop if it is the last, pause, a drain, take. */
	void (*resume)(void *self, struct recording *recording);
	void (*stop)(void *self, struct recording *recording);
	void (*pause)(void *self, struct recording *recording);
	void (*take)(void *self, struct recording *recording);
	/*
	 * For a checkpoint, after a drain: adds what take() would to the recording's window, which
	 * is a copy for the moment. Counting goes on, and the next take() must find all as it was.
	 */
	void (*peek)(void *self, struct recording *recording);
	/* The profile of the window or of its copy, now sorted and with its totals. */
	void (*complete)(void *self, struct profile *profile);
	void (*add_progress)(void *self, struct recording *recording,
			     struct recording_progress *progress);
	void (*forget_recording)(void *self, struct recording *recording);

	/* The life of a process. It may be forgotten without having exited. */
	void (*see_fork)(void *self, struct member *parent, struct member *child,
			 bool shares_memory);
	void (*see_exec)(void *self, struct member *member);
	void (*see_mappings)(void *self, struct member *member);
	void (*see_notice)(void *self, struct member *member, const struct notice *notice);
	void (*see_exit)(void *self, struct member *member);
	void (*forget_member)(void *self, struct member *member);

	/* What a drain finds. Times are of all samples, those in the kernel too. */
	void (*see_time)(void *self, const struct member *member, uint64_t ns);
	void (*see_branch)(void *self, const struct member *member, const struct image *target,
			   const struct sampled_branch *branch);
	void (*see_reading)(void *self, const struct member *member,
			    const struct counter_reading *reading);
	void (*see_stack)(void *self, struct member *member, const struct stack_event *event);

	/* Sets *counts if it counts calls of the function by context. NULL is any of the file's. */
	void (*counts_contexts)(void *self, const struct image *image,
				const struct function *function, bool *counts);
};

struct collector {
	const struct collector_ops *ops;
	void *self;
};

/* Calls an operation on each in an array of struct collector, in order. */
#define collectors_call(collectors, operation, ...)                                                \
	do {                                                                                       \
		array_for_each(const struct collector, called, collectors) {                       \
			if (called->ops->operation)                                                \
				called->ops->operation(called->self, ##__VA_ARGS__);               \
		}                                                                                  \
	} while (0)
