#include <glib.h>

#include "collect/samples/hardware_source.h"

const char cure_for_no_hardware[] = "use bare metal with BRBE, and Linux 6.17 or later";
const char cure_for_busy_hardware[] = "stop the other profiler";

/* KVM hides BRBE from its guests, where opening this event fails. */
struct hardware_source hardware_source_find(const char *devices G_GNUC_UNUSED)
{
	const struct perf_event_attr event = {
		.size = sizeof(event),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.exclude_kernel = true,
		.exclude_hv = true,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER |
				      PERF_SAMPLE_BRANCH_TYPE_SAVE,
	};

	return (struct hardware_source){"Arm BRBE", false, event};
}
