/* How this machine's hardware breakpoints behave. Each machine's host/ folder implements this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CODE_LINE_SIZE 64

struct debug_unit {
	unsigned breakpoint_length; /* What perf_event_open() wants in bp_len. */
	/*
	 * Whether the kernel gets past a hit by single-stepping the thread. Some instructions do
	 * not survive that, and another process may have one at the same address. So a trial is
	 * then bound to one thread, whose code has been looked at.
	 */
	bool steps_over_hits;
	/* Whether a hit leaves a VM, after which the target runs slowly for a while. See rate.h. */
	bool hits_leave_vm;
};

extern const struct debug_unit debug_unit;

/* Judges the instructions that the thread's memory holds now, from a function's entry to `last`. */
bool breakpoints_are_safe_in(pid_t thread, uint64_t entry, uint64_t last);
