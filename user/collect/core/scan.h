/* Learning what a process has mapped, and telling the collectors. */
#pragma once

#include "collect/core/recording.h"

/* Reads /proc now. False if the process is gone. */
bool member_scan(struct member *member);

/* Handles the pending notices, and then reads /proc for this process if it is followed. */
void scan_by_pid(struct shared_state *shared, pid_t pid);

/* Reads /proc if the process needs a scan, unless scans have used up their share of the budget. */
void member_scan_if_due(struct member *member);

/*
 * Takes over `mappings`. The process was in `space_before` when their reading began, and in
 * `space_after` when it ended.
 */
void member_add_mappings(struct member *member, uint64_t space_before, uint64_t space_after,
			 GArray *mappings, const char *name);
