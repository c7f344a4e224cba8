/* Giving a profile a weight. Each table says here which of its columns a weight applies to. */
#include <math.h>

#include "profile/merge.h"

/* A count above zero stays above zero, so that code which ran is never taken for unused. */
static void weigh(uint64_t *count, double weight)
{
	long double product = roundl((long double)*count * weight);

	if (*count)
		*count = product >= UINT64_MAX ? UINT64_MAX : MAX((uint64_t)product, 1);
}

static void weigh_sampled(struct profile *profile, double weight)
{
	table_for_each(struct sampled_branch, branch, &profile->sampled_branches) {
		weigh(&branch->weight, weight);
		weigh(&branch->mispredicted_weight, weight);
	}
	table_for_each(struct sampled_run, run, &profile->sampled_runs)
		weigh(&run->weight, weight);
	table_for_each(struct sampled_time, time, &profile->sampled_times)
		weigh(&time->ns, weight);
	table_for_each(struct sampled_time, time, &profile->kernel_times)
		weigh(&time->ns, weight);
}

static void weigh_rates(struct profile *profile, double weight)
{
	table_for_each(struct counter_reading, reading, &profile->counter_readings) {
		weigh(&reading->rise, weight);
		weigh(&reading->weight, weight);
	}
	table_for_each(struct breakpoint_trial, trial, &profile->breakpoint_trials) {
		weigh(&trial->entries, weight);
		weigh(&trial->entries_squared, weight * weight);
		weigh(&trial->least_entries, weight);
		weigh(&trial->weight, weight);
	}
}

static void weigh_counted(struct profile *profile, double weight)
{
	table_for_each(struct counted_function, function, &profile->counted_functions) {
		weigh(&function->entries, weight);
		weigh(&function->external_entries, weight);
		weigh(&function->probed_ns, weight);
		function->exact_entry_captures = 0;
		function->exact_caller_captures = 0;
		function->exact_edge_captures = 0;
	}
	table_for_each(struct counted_call, call, &profile->counted_calls)
		weigh(&call->count, weight);
	table_for_each(struct counted_run, run, &profile->counted_runs)
		weigh(&run->count, weight);
	table_for_each(struct counted_edge, edge, &profile->counted_edges)
		weigh(&edge->count, weight);
}

static void weigh_contexts(struct profile *profile, double weight)
{
	table_for_each(struct context_time, time, &profile->context_times)
		weigh(&time->ns, weight);
	table_for_each(struct context_entry, entry, &profile->context_entries)
		weigh(&entry->entries, weight);
	table_for_each(struct context_run, run, &profile->context_runs)
		weigh(&run->count, weight);
	table_for_each(struct heap_site, site, &profile->heap_sites) {
		weigh(&site->blocks, weight);
		weigh(&site->bytes, weight);
		weigh(&site->live_blocks, weight);
		weigh(&site->live_bytes, weight);
		weigh(&site->lifetime_us, weight);
		weigh(&site->migrated_blocks, weight);
		weigh(&site->watched_byte_ms, weight);
		weigh(&site->access_weight, weight);
	}
	table_for_each(struct heap_cpu, cpu, &profile->heap_cpus) {
		weigh(&cpu->allocated, weight);
		weigh(&cpu->freed, weight);
	}
}

void profile_weigh(struct profile *profile, double weight)
{
	/* Times are weighed with the counts, so that rates and overheads stay as they were. */
	static const enum total times[] = {TOTAL_WALL_NS,
					   TOTAL_CPU_NS,
					   TOTAL_KERNEL_SAMPLED_CPU_NS,
					   TOTAL_KERNEL_NS,
					   TOTAL_BREAKPOINT_COST_NS,
					   TOTAL_SAMPLING_COST_NS,
					   TOTAL_INTERRUPT_COST_NS,
					   TOTAL_PROBE_COST_NS,
					   TOTAL_PROFILER_CPU_NS,
					   TOTAL_ALLOCATOR_COST_NS,
					   TOTAL_SAMPLED_CONTEXT_CPU_NS,
					   TOTAL_EXACT_CONTEXT_CPU_NS,
					   TOTAL_HEAP_CPU_NS};

	if (weight == 1)
		return;
	profile->totals[TOTAL_WEIGHTED_CAPTURES] = MAX(profile->totals[TOTAL_CAPTURES], 1);
	for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
		weigh(&profile->totals[times[i]], weight);
	for (unsigned i = 0; i < profile->modules->len; i++) {
		struct module *module = profile->modules->pdata[i];

		weigh(&module->cpu_ns, weight);
		weigh(&module->sampled_ns, weight);
	}
	weigh_sampled(profile, weight);
	weigh_rates(profile, weight);
	weigh_counted(profile, weight);
	weigh_contexts(profile, weight);
}
