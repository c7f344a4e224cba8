#include <stdlib.h>

#include "collect/samples/source.h"

#define NS_PER_CYCLE 0.33
#define NS_PER_TAKEN_BRANCH 3
#define AMD_RETIRED_TAKEN_BRANCHES 0xc4

static struct perf_event_attr branch_event(uint32_t type, uint64_t config, uint64_t filter)
{
	return (struct perf_event_attr){
		.type = type,
		.config = config,
		.exclude_kernel = true,
		.exclude_hv = true,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER | filter,
	};
}

static struct perf_event_attr cycles(uint64_t pmu)
{
	return branch_event(PERF_TYPE_HARDWARE,
			    PERF_COUNT_HW_CPU_CYCLES | pmu << PERF_PMU_TYPE_SHIFT,
			    PERF_SAMPLE_BRANCH_TYPE_SAVE);
}

/* 0 if the machine has no such PMU, or it lacks the file. */
static uint64_t pmu_number(const char *devices, const char *pmu, const char *file)
{
	g_autofree char *path = g_build_filename(devices, pmu, file, NULL);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? strtoul(text, NULL, 10) : 0;
}

static void add(GArray *sources, struct sample_source source)
{
	source.is_hardware = true;
	g_array_append_val(sources, source);
}

GArray *hardware_sources(const char *devices)
{
	GArray *sources = array_new(struct sample_source);
	uint64_t performance = pmu_number(devices, "cpu_core", "type");
	uint64_t efficiency = pmu_number(devices, "cpu_atom", "type");
	g_autofree char *brs = g_build_filename(devices, "cpu/events/branch-brs", NULL);

	/* An event counts on one type of core only. */
	if (performance && efficiency)
		add(sources,
		    (struct sample_source){.name = "Intel LBR, on both types of core",
					   .ns_per_event = NS_PER_CYCLE,
					   .event_count = 2,
					   .events = {cycles(performance), cycles(efficiency)}});
	else
		add(sources, (struct sample_source){.name = "Intel LBR or AMD LBRv2",
						    .ns_per_event = NS_PER_CYCLE,
						    .event_count = 1,
						    .events = {cycles(0)}});
	/* Zen 3 takes one event and no filter. On other CPUs that number means something else. */
	if (g_file_test(brs, G_FILE_TEST_EXISTS))
		add(sources,
		    (struct sample_source){.name = "AMD BRS",
					   .ns_per_event = NS_PER_TAKEN_BRANCH,
					   .event_count = 1,
					   .events = {branch_event(
						   PERF_TYPE_RAW, AMD_RETIRED_TAKEN_BRANCHES, 0)}});
	return sources;
}
