/* Learning what a process has mapped, and telling the collectors. */
#pragma once

#include "collect/core/recording.h"

/* Reads /proc now. False if the process is gone. */
bool member_scan(struct member *member);

/* Takes note of new processes, then reads /proc for this one, if it is followed. */
void scan_by_pid(struct commons *commons, pid_t pid);

/* Reads it if it needs a scan, unless scans have taken too much of our time. */
void member_scan_if_due(struct member *member);

/* Takes over mappings that it had while it went from one space to the other. */
void member_add_mappings(struct member *member, uint64_t space_before, uint64_t space_after,
			 GArray *mappings, const char *name);
