/* Where the CPU time went, and so how much of it a better layout of the code can touch. */
#pragma once

#include "report/report.h"

/* Shares of all CPU time. Where the kernel's is unknown it is 0, and they are of user time. */
struct cpu_split {
	double optimizable; /* See report_optimizes_module(). */
	double other, kernel;
	bool has_generated_code; /* Among the other. */
};

struct cpu_split cpu_split_of(const struct report *report);

/* What the shares of time in a report are of: "all CPU time" or "the user time". */
const char *cpu_whole_name(const struct profile *profile);

/* Each goes on from its label, "Kernel" or "Layout". NULL if there is nothing to say. */
char *cpu_kernel_text(const struct report *report);
char *cpu_layout_text(const struct report *report);

/* Null where the kernel's time is unknown. */
json_t *cpu_split_json(const struct report *report);
