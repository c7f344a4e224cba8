#include <glib.h>

#include "collect/samples/hardware_source.h"

#define AMD_RETIRED_TAKEN_BRANCHES 0xc4

const char cure_for_no_hardware[] = "use bare metal or a VM with LBR";
const char cure_for_busy_hardware[] = "stop what traces with Intel PT or BTS";

static struct perf_event_attr branch_event(uint32_t type, uint64_t config, uint64_t filter)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.config = config,
		.exclude_kernel = true,
		.exclude_hv = true,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER | filter,
	};
}

struct hardware_source hardware_source_find(const char *devices)
{
	g_autofree char *brs = g_build_filename(devices, "cpu/events/branch-brs", NULL);

	/* Zen 3 takes one event and no filter. On other CPUs that number means something else. */
	if (g_file_test(brs, G_FILE_TEST_EXISTS))
		return (struct hardware_source){
			"AMD BRS", true,
			branch_event(PERF_TYPE_RAW, AMD_RETIRED_TAKEN_BRANCHES, 0)};
	/* On a hybrid CPU, the kernel finds the PMU of the core that the event is bound to. */
	return (struct hardware_source){"Intel LBR or AMD LBRv2", false,
					branch_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
						     PERF_SAMPLE_BRANCH_TYPE_SAVE)};
}
