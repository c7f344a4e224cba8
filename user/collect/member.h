/* The life of one followed process. */
#pragma once

#include "collect/state.h"

/* The recording owns the result. */
struct member *member_follow(struct recording *recording, pid_t pid, GError **error);
void member_free(struct member *member);

/* For the notices that concern one process. */
void member_handle(struct member *member, const struct notice *notice);

/* Reads its mappings now. */
void member_scan(struct member *member);

/* Readies its latest mappings for --contexts and --heap, if the capture has either. */
void member_describe(struct member *member);

/* Reads them if it needs a scan, unless scans have taken too much of our time. */
void member_scan_if_due(struct member *member);

/* For --wasm. Only samples ask for scans, so a quiet process gets one whenever its age doubles. */
void member_look_for_node(struct member *member);

/* Adds the CPU time that it has used since the last reading to its recording's. */
void member_read_clock(struct member *member);

/* Counts as losses its threads that have ended unsampled since the last call. */
void member_take_short_threads(struct member *member);

/* False once it has exited, when its pid may be another process's. */
bool member_is_alive(const struct member *member);

/* What was at an address of one of its spaces, or NULL if that is not certain. */
const struct mapping *member_find(const struct member *member, uint64_t space, uint64_t address);
