/*
 * A collector observes one kind of thing, and adds it to the open windows. Each is a folder whose
 * only public name is its table of operations; none includes the capture or another collector.
 */
#pragma once

#include "collect/core/recording.h"
#include "stack_events.h"

/* Any operation but the first three may be NULL. `self` is what open() returned. */
struct collector_ops {
	/*
	 * One instance serves all recordings. is_wanted() and open() then get NULL for `recording`.
	 */
	bool is_shared;
	/* It acts on forks, execs and new code as they happen, and must tick often. */
	bool is_prompt;

	bool (*is_wanted)(const struct capture_options *capture,
			  const struct recording_options *recording);
	/* The recording already has its first processes. Nothing is counted before resume(). */
	void *(*open)(struct shared_state *shared, struct recording *recording, GError **error);
	void (*close)(void *self);

	void (*tick)(void *self);
	bool (*is_filling)(void *self);
	void (*drain)(void *self);
	/*
	 * bpfprof is about to be suspended. This removes whatever could exceed the budget while
	 * nobody watches it.
	 */
	void (*withdraw)(void *self);

	/*
	 * For each window, the order is: resume, stop (only for the last window), pause, drain,
	 * take.
	 */
	void (*resume)(void *self, struct recording *recording);
	void (*stop)(void *self, struct recording *recording);
	void (*pause)(void *self, struct recording *recording);
	void (*take)(void *self, struct recording *recording);
	/*
	 * Called after a drain, for a checkpoint. It adds to the recording's window, which is a
	 * temporary copy, what take() would add. Counting goes on, so it must not reset anything.
	 */
	void (*peek)(void *self, struct recording *recording);
	/* Gets the finished profile of the window or checkpoint, sorted and with its totals. */
	void (*complete)(void *self, struct profile *profile);
	void (*add_progress)(void *self, struct recording *recording,
			     struct recording_progress *progress);
	void (*forget_recording)(void *self, struct recording *recording);

	/* These report what happens to a process. One can be forgotten without having exited. */
	void (*see_fork)(void *self, struct member *parent, struct member *child,
			 bool shares_memory);
	void (*see_exec)(void *self, struct member *member);
	void (*see_mappings)(void *self, struct member *member);
	void (*see_notice)(void *self, struct member *member, const struct notice *notice);
	void (*see_exit)(void *self, struct member *member);
	void (*forget_member)(void *self, struct member *member);

	/* These pass on what a drain finds. The times include samples in the kernel. */
	void (*see_time)(void *self, const struct member *member, uint64_t ns);
	void (*see_branch)(void *self, const struct member *member, const struct image *target,
			   const struct sampled_branch *branch);
	void (*see_reading)(void *self, const struct member *member,
			    const struct counter_reading *reading);
	void (*see_stack)(void *self, struct member *member, const struct stack_event *event);

	/*
	 * Sets *counts if the collector counts the function's calls by calling context. A NULL
	 * function means any function of the file.
	 */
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
