/*
 * A profile laid over one binary: how often each block, edge and call of a function ran. Every
 * figure is in executions, as the estimator gives them, however unsure they are.
 */
#pragma once

#include "binary/cfg.h"
#include "estimate/estimator.h"
#include "flow/source.h"

struct flow;

struct flow_edge {
	uint64_t count, mispredicted;
};

/*
 * A call, a tail call, or a jump to or from a cold part. A direct jump is also an edge of the
 * graph.
 */
struct flow_call {
	uint64_t site; /* The address of an instruction of this function. */
	location_t target;
	const struct function *callee; /* The function that holds `target`, or NULL. */
	uint64_t count, mispredicted;
};

struct function_flow {
	const struct function *function;
	struct cfg *cfg;
	enum flow_source source;
	uint64_t records; /* How many branch records the sampled counts rest on. */

	/* Arrivals at its first byte from any call or other function, and from other modules. */
	uint64_t entries, external_entries;
	bool has_exact_entries;

	/*
	 * These are indexed like the graph's arrays. A block's count is that of its first
	 * instruction.
	 */
	uint64_t *instruction_counts;
	uint64_t *block_counts;
	struct flow_edge *edges;
	/* What those counts were estimated from. NULL unless the source is FLOW_SAMPLED. */
	struct sampled *sampled_instructions, *sampled_edges;

	GArray *calls; /* Of struct flow_call, by site and then target. None has a count of zero. */
	/*
	 * Sampled jumps within the function that the graph lacks, as when a jump table was not
	 * found.
	 */
	GArray *stray_jumps;
};

/* The flow takes over the binary, and borrows the rest. */
struct flow *flow_new(const struct estimator *estimator, const struct module *module,
		      struct binary *binary);
/*
 * Chooses a module of a sorted profile and opens its binary, as flow/module.h does. Both strings
 * may be NULL.
 */
struct flow *flow_open(const struct profile *profile, const char *module_glob,
		       const char *binary_path, GError **error);
void flow_free(struct flow *flow);
DEFINE_OWNED(flow, flow_free)

const struct profile *flow_profile(const struct flow *flow);
const struct module *flow_module(const struct flow *flow);
struct binary *flow_binary(const struct flow *flow);

/* Of const struct function, by address: all that ran, cold parts and PLT stubs among them. */
GPtrArray *flow_functions(const struct flow *flow);

/* These two are quick: they decode nothing. */
enum flow_source flow_source_of(const struct flow *flow, const struct function *function);
unsigned flow_count_functions(const struct flow *flow, enum flow_source source);

/* Whether its block counts are exact, even if they are all zero. */
bool flow_has_exact_blocks(const struct flow *flow, const struct function *function);

/*
 * Refuses, naming the cure, a flow in which no function has blocks that were sampled or counted:
 * an optimizer would take all of its code for cold.
 */
bool flow_require_blocks(const struct flow *flow, GError **error);

/* Says how much longer to capture, if samples may have missed warm code. */
void flow_warn_if_too_short(const struct flow *flow);

/* Works for any function of the binary. Free each before taking the next, to keep memory low. */
struct function_flow *function_flow_new(struct flow *flow, const struct function *function);
void function_flow_free(struct function_flow *counts);
DEFINE_OWNED(function_flow, function_flow_free)

/* For each block, how often it ran without an edge of the function leading there. To be freed. */
uint64_t *function_flow_arrivals(const struct function_flow *counts);

/* How many branch records were left out so far, because they do not fit the code. */
uint64_t flow_dropped_records(const struct flow *flow);

/* Refuses a flow that dropped so many that its profile must be of other code. */
bool flow_require_fit(const struct flow *flow, GError **error);

/* A conditional jump and a plain one after it can share a block. */
static inline bool flow_block_ends_in_two_jumps(const struct cfg *cfg, uint32_t index)
{
	const struct block *block = cfg_block(cfg, index);
	uint32_t end = block->first_instruction + block->instruction_count;

	return block->instruction_count > 1 &&
	       cfg_instruction(cfg, end - 2)->transfer == TRANSFER_CONDITIONAL;
}
