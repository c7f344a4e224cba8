/* Where the CPU time went, and so how much of it a better layout of the code can touch. */
#pragma once

#include "report/report.h"

/*
 * These are shares of all CPU time. If the kernel's time is unknown, its share is 0 and the others
 * are shares of the user time.
 */
struct cpu_split {
	double optimizable; /* User time in the modules that report_optimizes_module() accepts. */
	double other, kernel;
	bool has_generated_code; /* Whether the other user time includes a JIT's code. */
};

struct cpu_split cpu_split_of(const struct report *report);

/* What the shares of time in a report are of: "all CPU time" or "the user time". */
const char *cpu_whole_name(const struct profile *profile);

/* These return the text after the labels "Kernel" and "Layout", or NULL if there is none. */
char *cpu_kernel_text(const struct report *report);
char *cpu_layout_text(const struct report *report);

/* Null where the kernel's time is unknown. */
json_t *cpu_split_json(const struct report *report);
