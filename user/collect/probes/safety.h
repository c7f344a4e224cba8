/* Whether uprobes would put a process in danger. */
#pragma once

#include "collect/core/recording.h"

/* The process that debugs it, or 0. Its breakpoints and ours would undo each other. */
pid_t member_debugger(const struct member *member);

/*
 * The memory that probes at these addresses take in each process, as the kernel copies every page
 * that has one. It overwrites the array.
 */
uint64_t bytes_copied_for(GArray *addresses);

/*
 * Fails, with the cure, if the process is being debugged or is too short of memory for the copies.
 */
bool check_probes_are_safe(const struct member *member, uint64_t copied_bytes, GError **error);
