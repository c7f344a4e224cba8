#include "flow/activity.h"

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

bool flow_trusts_probe(const struct flow *flow, const struct function *function)
{
	return probe_is_trusted(flow->profile, flow_activity(flow, function)->counted);
}
