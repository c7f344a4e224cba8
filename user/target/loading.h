/*
 * Tells when a traced program has its libraries, by what its loader does next. That is before any
 * constructor runs, and needs no breakpoint.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* At the stop after its exec: whether a loader runs first. */
bool loading_begins(pid_t pid);

/* Call it at each system call's stop from then on, until it returns true. */
bool loading_is_over(pid_t pid);
