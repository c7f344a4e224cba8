#include "flow/flow.h"

#include "base/log.h"
#include "flow/activity.h"
#include "flow/module.h"

/*
 * Hardware gives some wrong records, and code may patch itself, so a few records never fit the
 * code. More than this share means that the profile is of another binary.
 */
#define MOST_MISFIT_SHARE 0.2

/* Some hardware does not record the kind of a branch, so it is read from the instruction. */
static enum branch_kind kind_of(const struct flow *flow, const struct sampled_branch *branch,
				bool to_first_byte)
{
	struct instruction instruction;

	if (branch->kind != BRANCH_UNKNOWN)
		return branch->kind;
	if (location_module(branch->from) != flow->module->number ||
	    !instruction_decode(flow->binary, location_address(branch->from), &instruction))
		return to_first_byte ? BRANCH_CALL : BRANCH_RETURN;
	if (instruction.transfer == TRANSFER_RETURN)
		return BRANCH_RETURN;
	return instruction_is_call(&instruction) ? BRANCH_CALL : BRANCH_JUMP;
}

static void note_arrival(struct flow *flow, const struct sampled_branch *branch,
			 const struct function *function)
{
	struct activity *activity = flow_activity(flow, function);
	uint64_t to = location_address(branch->to);
	enum branch_kind kind = kind_of(flow, branch, to == function->address);
	bool is_call = kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL;

	if (kind == BRANCH_RETURN) {
		table_add(&flow->returns,
			  &(struct sampled_return){to, branch->records, branch->weight,
						   branch->samples});
		return;
	}
	if (to != function->address ||
	    (!is_call && flow_function_at(flow, branch->from) == function))
		return;

	struct sampled sampled = sampled_of_branch(estimator_rates(flow->estimator), branch);
	sampled_add(&activity->entries, &sampled);
	if (location_module(branch->from) != flow->module->number)
		sampled_add(&activity->external_entries, &sampled);
}

static void note_samples(struct flow *flow)
{
	table_for_each(const struct sampled_branch, branch, &flow->profile->sampled_branches) {
		const struct function *function = flow_function_at(flow, branch->to);

		if (function)
			note_arrival(flow, branch, function);
	}
	table_sort(&flow->returns);
}

static void note_rows(const struct flow *flow, const struct function *function)
{
	const struct profile *profile = flow->profile;
	struct activity *activity = flow_activity(flow, function);
	size_t count;
	const struct sampled_run *runs = flow_rows(flow, &profile->sampled_runs, function, &count);

	for (size_t i = 0; i < count; i++)
		activity->records = saturating_add(activity->records, runs[i].records);
	activity->counted =
		profile_counted(profile, location_make(flow->module->number, function->address));
	activity->has_counted_runs = flow_rows(flow, &profile->counted_runs, function, &count);
	activity->has_counted_calls = flow_rows(flow, &profile->counted_calls, function, &count);
}

static enum flow_source choose_source(const struct flow *flow, const struct activity *activity)
{
	const struct counted_function *counted = activity->counted;
	/*
	 * A cold part has no row of its own that says in how many captures it was counted exactly.
	 */
	uint64_t exact_captures = counted ? counted->exact_edge_captures : 1;

	if (activity->has_counted_runs &&
	    (exact_captures == flow->module->captures || !activity->records))
		return FLOW_EXACT;
	if (activity->records)
		return FLOW_SAMPLED;
	if ((counted && counted->entries) || activity->has_counted_calls ||
	    activity->entries.weight)
		return FLOW_ENTRIES_ONLY;
	return FLOW_UNSEEN;
}

struct flow *flow_new(const struct estimator *estimator, const struct module *module,
		      struct binary *binary)
{
	GArray *functions = binary_functions(binary);
	struct flow *flow = g_new(struct flow, 1);

	*flow = (struct flow){
		.profile = estimator_profile(estimator),
		.module = module,
		.binary = binary,
		.estimator = estimator,
		.record_count = estimate_one_record(estimator),
		.sufficiency = sufficiency_of_module(estimator_profile(estimator), module),
		.activities = g_new0(struct activity, functions->len),
		.functions = g_ptr_array_new(),
		.decoded = g_hash_table_new(NULL, NULL),
	};
	table_init(&flow->returns, sizeof(struct sampled_return), 1);
	note_samples(flow);
	array_for_each(struct function, function, functions) {
		struct activity *activity = flow_activity(flow, function);

		note_rows(flow, function);
		activity->source = choose_source(flow, activity);
		if (activity->source != FLOW_UNSEEN)
			g_ptr_array_add(flow->functions, function);
	}
	return flow;
}

struct flow *flow_open(const struct profile *profile, const char *module_glob,
		       const char *binary_path, GError **error)
{
	const struct module *module = module_choose(profile, module_glob, binary_path, error);
	struct binary *binary = module ? module_open_binary(module, binary_path, error) : NULL;

	if (!binary)
		return NULL;

	struct estimator *estimator = estimator_new(profile);
	struct flow *flow = flow_new(estimator, module, binary);

	flow->own_estimator = estimator;
	return flow;
}

void flow_free(struct flow *flow)
{
	g_hash_table_unref(flow->decoded);
	g_ptr_array_unref(flow->functions);
	table_done(&flow->returns);
	g_free(flow->activities);
	binary_free(flow->binary);
	estimator_cleanup(&flow->own_estimator);
	g_free(flow);
}

const struct profile *flow_profile(const struct flow *flow)
{
	return flow->profile;
}

const struct module *flow_module(const struct flow *flow)
{
	return flow->module;
}

struct binary *flow_binary(const struct flow *flow)
{
	return flow->binary;
}

GPtrArray *flow_functions(const struct flow *flow)
{
	return flow->functions;
}

enum flow_source flow_source_of(const struct flow *flow, const struct function *function)
{
	return flow_activity(flow, function)->source;
}

unsigned flow_count_functions(const struct flow *flow, enum flow_source source)
{
	unsigned count = 0;

	for (unsigned i = 0; i < binary_functions(flow->binary)->len; i++)
		count += flow->activities[i].source == source;
	return count;
}

bool flow_has_exact_blocks(const struct flow *flow, const struct function *function)
{
	const struct activity *activity = flow_activity(flow, function);

	return activity->counted ? activity->counted->exact_edge_captures == flow->module->captures
				 : activity->source == FLOW_EXACT;
}

bool flow_require_blocks(const struct flow *flow, GError **error)
{
	if (flow_count_functions(flow, FLOW_SAMPLED))
		return true;
	if (profile_has_uneven_edges(flow->profile, flow->module))
		return fail(
			error,
			"the profile adds --exact captures to --exact=edges ones, so its calls and "
			"branches disagree; leave out the --exact ones");
	if (flow_count_functions(flow, FLOW_EXACT))
		return true;
	if (flow->functions->len == 0)
		return fail(error,
			    "the profile shows no code of %s running; capture for longer, while it "
			    "is busy, or choose another file with --module",
			    flow->module->path);
	return fail(error,
		    "the profile has only entry counts for %s, and no branches; capture for longer "
		    "with the default options, or with --exact=edges",
		    flow->module->path);
}

void flow_warn_if_too_short(const struct flow *flow)
{
	if (flow->sufficiency.verdict != VERDICT_TOO_SHORT)
		return;

	g_autofree char *advice = sufficiency_advice(&flow->sufficiency);
	log_warning("the profile is too short to tell which code of %s is cold. %s",
		    flow->module->path, advice);
}

uint64_t flow_dropped_records(const struct flow *flow)
{
	return flow->dropped_records;
}

bool flow_require_fit(const struct flow *flow, GError **error)
{
	double records = 0;

	for (unsigned i = 0; i < binary_functions(flow->binary)->len; i++)
		records += flow->activities[i].records;
	if (records == 0 || flow->dropped_records <= MOST_MISFIT_SHARE * records)
		return true;
	return fail(error,
		    "the branches in the profile do not fit the code of %s, though the build ids "
		    "match; name the profiled file with --binary, or profile this one",
		    binary_path(flow->binary));
}
