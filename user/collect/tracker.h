/* The kernel's list of followed processes, and the notices that all BPF programs send. */
#pragma once

#include <bpf/libbpf.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "tracking.h"

struct tracker;

typedef void notice_handler(const struct notice *notice, void *data);

/* `handler` runs from GLib's main loop, and from tracker_poll(). */
struct tracker *tracker_new(notice_handler *handler, void *data, GError **error);
void tracker_free(struct tracker *tracker);

/* Before loading another BPF object: makes it use the tracker's maps of the same names. */
void tracker_lend_maps(const struct tracker *tracker, struct bpf_object *object);

/* Its children are then followed too. */
bool tracker_follow(struct tracker *tracker, pid_t pid, struct followed_task *task, GError **error);
void tracker_forget(struct tracker *tracker, uint32_t global_pid);

/* From now on an exec is told as an exit, after which the process is not followed. */
void tracker_end_at_exec(struct tracker *tracker);

/* All zero once the process has exited. */
struct tracked_process tracker_look_up(const struct tracker *tracker, uint32_t global_pid);

/* Handles the notices that are waiting. From within a handler, it does nothing. */
void tracker_poll(struct tracker *tracker);

/* Threads that exit with less CPU time than this count as short_threads. */
void tracker_set_sampling_period(struct tracker *tracker, uint64_t period_ns);

/* How many children could not be followed since the last call. */
uint64_t tracker_take_missed(struct tracker *tracker);
