#include "flow/activity.h"

/* A probe that was in place for this share of the time gives better figures than samples do. */
#define TRUSTED_SHARE 0.5

struct activity *flow_activity(const struct flow *flow, const struct function *function)
{
	const struct function *first = (void *)binary_functions(flow->binary)->data;

	return &flow->activities[function - first];
}

const struct function *flow_function_at(const struct flow *flow, location_t location)
{
	return location_module(location) == flow->module->number
		       ? binary_function_at(flow->binary, location_address(location))
		       : NULL;
}

const void *flow_rows(const struct flow *flow, const struct table *table,
		      const struct function *function, size_t *count)
{
	location_t start = location_make(flow->module->number, function->address);
	uint64_t size = start ? MIN(function->size, MAX_ADDRESS - function->address) : 0;

	return table_range(table, start, start + size, count);
}

uint64_t flow_scaled(const struct flow *flow, uint64_t weight)
{
	return weight ? MAX(flow_round((double)weight * flow->scale), 1) : 0;
}

static double probed_share(const struct flow *flow, const struct counted_function *counted)
{
	if (!counted)
		return 0;
	if (counted->exact_entry_captures == flow->module->captures ||
	    counted->probed_ns >= flow->module->cpu_ns)
		return 1;
	return (double)counted->probed_ns / flow->module->cpu_ns;
}

bool flow_trusts_probe(const struct flow *flow, const struct function *function)
{
	return probed_share(flow, flow_activity(flow, function)->counted) >= TRUSTED_SHARE;
}

uint64_t flow_extrapolated(const struct flow *flow, const struct function *function, uint64_t count)
{
	double share = probed_share(flow, flow_activity(flow, function)->counted);

	if (share == 0 || share == 1)
		return count;

	uint64_t steady = flow_round(count / share);
	if (share >= TRUSTED_SHARE)
		return steady;
	/* It may have been retired in a burst. Had it stayed so hot, samples would have seen it. */
	return MAX(count, MIN(steady, flow->record_count / 2));
}
