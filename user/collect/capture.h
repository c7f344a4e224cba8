/*
 * A capture is the loaded BPF programs and one budget. It holds recordings, each a family of
 * processes whose counts become profiles. All its work happens in GLib's default main loop.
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

/* At any time. Children that it starts from now on are added too. */
bool recording_add_process(struct recording *recording, pid_t pid, GError **error);

/* Undoes that, and drops what the process has counted since the last drain. */
void recording_remove_process(struct recording *recording, pid_t pid);

unsigned recording_processes(const struct recording *recording);

/* A reference to the open window's array of struct image, which is complete once that closes. */
GPtrArray *recording_images(const struct recording *recording);

/* Opens its collectors, which plants the probes of an exact capture, and its first window. */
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

/* What the open window holds so far. It stays open, and its processes notice nothing. */
struct profile *recording_peek(struct recording *recording);

/* Notes that a process that belongs to it could not be added. */
void recording_miss_process(struct recording *recording);

/* Corrects the CPU time of all its windows together, if that has been counted too low. */
void recording_raise_cpu_time(struct recording *recording, uint64_t cpu_ns);

/* The last window. */
struct profile *recording_finish(struct recording *recording);

struct recording_progress recording_progress(struct recording *recording);
