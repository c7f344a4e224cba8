/*
 * A capture is the loaded BPF programs and one overhead budget. It holds recordings. A recording is
 * a group of processes whose counts go into one profile for each window of time. All the work
 * happens in GLib's default main loop.
 */
#pragma once

#include "collect/core/budget.h"
#include "collect/core/options.h"
#include "profile/profile.h"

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

/* This may be called at any time. Children that the process starts from now on are added too. */
bool recording_add_process(struct recording *recording, pid_t pid, GError **error);

/* Removes the process, and drops its counts since the last drain. */
void recording_remove_process(struct recording *recording, pid_t pid);

unsigned recording_processes(const struct recording *recording);

/*
 * A reference to the array of the files, as struct image, that the open window's modules come from.
 * It is complete once the window has closed.
 */
GPtrArray *recording_images(const struct recording *recording);

/* Opens its collectors and its first window. For an exact capture, this places the probes. */
bool recording_start(struct recording *recording, GError **error);

/*
 * Handles new processes, and the new mappings of the stopped process `pid`, so that no code runs
 * before it has its probes. `pid` may be 0 for none.
 */
void recording_catch_up(struct recording *recording, pid_t pid);

/*
 * Removes the probes that must be watched to keep the budget, and waits until they are gone. Later
 * ticks place them again.
 */
void recording_withdraw_probes(struct recording *recording);

/* Closes the window and opens the next. The profile is sorted. */
struct profile *recording_take(struct recording *recording);

/* What the open window holds so far. It stays open, and its processes notice nothing. */
struct profile *recording_peek(struct recording *recording);

/* Notes that a process that belongs to it could not be added. */
void recording_miss_process(struct recording *recording);

/* Corrects the CPU time of all its windows together, if that has been counted too low. */
void recording_raise_cpu_time(struct recording *recording, uint64_t cpu_ns);

/* Stops counting, and returns the last window. */
struct profile *recording_finish(struct recording *recording);

struct recording_progress recording_progress(struct recording *recording);
