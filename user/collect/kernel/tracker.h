/* The kernel's list of followed processes, and the notices that all BPF programs send. */
#pragma once

#include <bpf/libbpf.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "tracking.h"

struct tracker;

typedef void notice_handler(const struct notice *notice, void *data);

/* `handler` runs from GLib's main loop, and from tracker_poll(). */
struct tracker *tracker_new(notice_handler *handler, void *data, GError **error);
void tracker_free(struct tracker *tracker);
DEFINE_OWNED(tracker, tracker_free)

/* Adds those of its maps that other BPF objects are to use. */
void tracker_offer_maps(const struct tracker *tracker, GPtrArray *maps);

/* With `with_children`, those that it starts from now on are followed too. */
bool tracker_follow(struct tracker *tracker, pid_t pid, uint32_t family, bool with_children,
		    struct followed_task *task, GError **error);
void tracker_forget(struct tracker *tracker, uint32_t global_pid);

/* From now on an exec is reported as an exit, and the process is not followed further. */
void tracker_end_at_exec(struct tracker *tracker);

/* Without this, forks, execs and the exits of children wait for the next tracker_poll(). */
void tracker_set_prompt(struct tracker *tracker, bool is_prompt);

/*
 * Marks a file as open in user space. A list of mappings that has only such files is not urgent,
 * and waits for the next tracker_poll().
 */
void tracker_know_file(struct tracker *tracker, uint64_t file, bool is_known);

/* 0 once the process has exited. */
uint64_t tracker_space(const struct tracker *tracker, uint32_t global_pid);

/* One for each possible CPU. The sampler keeps writing them. */
volatile struct cpu_activity *tracker_cpu_activities(const struct tracker *tracker);

/* Handles the notices that are waiting. From within a handler, it does nothing. */
void tracker_poll(struct tracker *tracker);

/* How many children could not be followed since the last call. */
uint64_t tracker_take_missed(struct tracker *tracker, uint32_t family);
