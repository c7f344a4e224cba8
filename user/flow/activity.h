/* Private to this folder: what one pass over the profile learns about each function. */
#pragma once

#include "binary/binary.h"
#include "estimate/estimator.h"
#include "estimate/sufficiency.h"
#include "flow/source.h"

struct activity {
	enum flow_source source;
	const struct counted_function *counted; /* NULL if it had no probe. */
	uint64_t records;
	struct sampled entries, external_entries;
	bool has_counted_runs;
	bool has_counted_calls;
};

/* A row of flow.returns. */
struct sampled_return {
	uint64_t to, records, weight, samples;
};

struct flow {
	const struct profile *profile;
	const struct module *module;
	struct binary *binary;
	const struct estimator *estimator;
	/* The estimator again if the flow must free it, or else NULL. */
	struct estimator *own_estimator;
	uint64_t record_count;	     /* The executions that an average branch record stands for. */
	struct activity *activities; /* Indexed like binary_functions(). */
	struct sufficiency sufficiency;
	struct table returns;
	GPtrArray *functions;
	/* The functions already decoded, so that their dropped records are counted only once. */
	GHashTable *decoded;
	uint64_t dropped_records;
};

struct activity *flow_activity(const struct flow *flow, const struct function *function);

/* NULL for a location in another module, or between functions. */
const struct function *flow_function_at(const struct flow *flow, location_t location);

/* The rows of one of the profile's tables whose first location lies in the function. */
const void *flow_rows(const struct flow *flow, const struct table *table,
		      const struct function *function, size_t *count);

/* Whether the function's probe saw so much of the captures that samples can add nothing. */
bool flow_trusts_probe(const struct flow *flow, const struct function *function);
