/*
 * The part of a capture that runs in GLib's default main loop: it handles the tracker's events
 * (notices), calls the collectors periodically (ticks), and reads the BPF maps (drains).
 */
#pragma once

#include "collect/code_lists.h"
#include "collect/core/collector.h"

struct capture {
	struct shared_state shared;
	GArray *collectors; /* Of struct collector: the shared ones, then every recording's own. */
	struct code_lists *code_lists;
	bool is_prompt;	 /* Some collector has `is_prompt` set. */
	bool is_running; /* Some recording has been started. */
	bool are_stacks_filling;
	uint64_t ticks;
	uint64_t own_cpu_at_drain;
	uint64_t next_drain_ns, drain_interval_ns;
};

static inline struct capture *capture_of(const struct recording *recording)
{
	return (void *)((char *)recording->shared - offsetof(struct capture, shared));
}

/* The tracker's handler, whose data is the capture. */
void loop_see_notice(const struct notice *notice, void *data);

/* Starts the ticks. They go on until the GLib sources whose data is the capture are removed. */
void loop_start(struct capture *capture);

/* Moves every count from the BPF maps to the open windows. */
void loop_drain(struct capture *capture);
