/* Turns the rows of a profile that fall in one function into counts on its graph. */
#include "flow/activity.h"
#include "flow/flow.h"

#define NO_INSTRUCTION UINT32_MAX

struct builder {
	struct flow *flow;
	struct function_flow *counts;
	const struct cfg *cfg;
	struct tally *tallies; /* One for each instruction, and one more. */
	struct table calls;    /* Of struct call_row. */
	uint64_t dropped_records;
};

struct tally {
	/* Of runs that start here and that end here. They are wide enough never to overflow. */
	unsigned __int128 starting, ending;
	uint64_t ran_on;   /* How many runs went on into the next instruction. */
	uint32_t barriers; /* How many instructions before this one never do. */
};

struct call_row {
	uint64_t site;
	location_t target;
	uint64_t weight, mispredicted_weight, counted;
};

static uint32_t index_at(const struct builder *builder, location_t location)
{
	const struct instruction *found =
		cfg_instruction_at(builder->cfg, location_address(location));

	return found && location_module(location) == builder->flow->module->number
		       ? found - cfg_instruction(builder->cfg, 0)
		       : NO_INSTRUCTION;
}

static location_t location_of(const struct builder *builder, uint64_t address)
{
	return location_make(builder->flow->module->number, address);
}

static const void *rows_of(const struct builder *builder, const struct table *table, size_t *count)
{
	return flow_rows(builder->flow, table, builder->counts->function, count);
}

static struct flow_edge *find_edge(const struct builder *builder, location_t from, location_t to,
				   bool was_taken)
{
	uint32_t index = cfg_block_at(builder->cfg, location_address(from));
	if (index == NO_BLOCK)
		return NULL;

	const struct block *block = cfg_block(builder->cfg, index);
	for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
		const struct edge *edge = cfg_edge(builder->cfg, i);

		if (location_of(builder, edge->from) == from &&
		    location_of(builder, edge->to) == to &&
		    !(was_taken && edge->kind == EDGE_FALL_THROUGH))
			return &builder->counts->edges[i];
	}
	return NULL;
}

/* A branch record's run ends at the first branch that is taken. */
static void place_barriers(struct builder *builder)
{
	for (uint32_t i = 0; i < builder->cfg->instructions->len; i++) {
		const struct instruction *instruction = cfg_instruction(builder->cfg, i);
		bool runs_on = instruction->transfer == TRANSFER_NONE ||
			       instruction->transfer == TRANSFER_CONDITIONAL;

		builder->tallies[i + 1].barriers = builder->tallies[i].barriers + !runs_on;
	}
}

static bool add_run(struct builder *builder, location_t start, location_t last, uint64_t amount)
{
	uint32_t first_index = index_at(builder, start), last_index = index_at(builder, last);

	if (last_index == NO_INSTRUCTION || first_index > last_index ||
	    builder->tallies[first_index].barriers != builder->tallies[last_index].barriers)
		return false;
	builder->tallies[first_index].starting += amount;
	builder->tallies[last_index].ending += amount;
	return true;
}

static uint64_t executions(const struct builder *builder, unsigned __int128 sum)
{
	uint64_t amount = MIN(sum, UINT64_MAX);

	return builder->counts->source == FLOW_SAMPLED ? flow_scaled(builder->flow, amount)
						       : amount;
}

static void sum_runs(struct builder *builder)
{
	struct function_flow *counts = builder->counts;
	unsigned __int128 running = 0;

	for (uint32_t i = 0; i < builder->cfg->instructions->len; i++) {
		running += builder->tallies[i].starting;
		counts->instruction_counts[i] = executions(builder, running);
		running -= builder->tallies[i].ending;
		builder->tallies[i].ran_on = executions(builder, running);
	}
	for (uint32_t i = 0; i < builder->cfg->blocks->len; i++)
		counts->block_counts[i] =
			counts->instruction_counts[cfg_block(builder->cfg, i)->first_instruction];
}

static void add_sampled_fall_throughs(struct builder *builder)
{
	for (uint32_t i = 0; i < builder->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(builder->cfg, i);
		if (edge->kind != EDGE_FALL_THROUGH)
			continue;

		uint32_t from = index_at(builder, location_of(builder, edge->from));
		size_t count;
		if (from == NO_INSTRUCTION)
			continue;
		if (!instruction_is_call(cfg_instruction(builder->cfg, from))) {
			builder->counts->edges[i].count = builder->tallies[from].ran_on;
			continue;
		}

		const struct sampled_return *back =
			table_range(&builder->flow->returns, edge->to, edge->to + 1, &count);
		builder->counts->edges[i].count =
			back ? flow_scaled(builder->flow, back->weight) : 0;
	}
}

static bool leaves_function(const struct builder *builder, const struct instruction *instruction,
			    location_t to)
{
	return instruction_is_call(instruction) ||
	       flow_function_at(builder->flow, to) != builder->counts->function;
}

static bool is_indirect(const struct instruction *instruction)
{
	return instruction->transfer == TRANSFER_INDIRECT_JUMP ||
	       instruction->transfer == TRANSFER_INDIRECT_CALL;
}

static bool add_stray_jump(struct builder *builder, const struct sampled_branch *branch)
{
	struct flow_call jump = {
		.site = location_address(branch->from),
		.target = branch->to,
		.callee = builder->counts->function,
		.count = flow_scaled(builder->flow, branch->weight),
		.mispredicted = flow_scaled(builder->flow, branch->mispredicted_weight),
	};

	if (!builder->cfg->unproven || index_at(builder, branch->to) == NO_INSTRUCTION)
		return false;
	if (jump.count)
		g_array_append_val(builder->counts->stray_jumps, jump);
	return true;
}

static bool add_sampled_branch(struct builder *builder, const struct sampled_branch *branch)
{
	const struct instruction *instruction =
		cfg_instruction_at(builder->cfg, location_address(branch->from));

	if (!instruction || instruction->transfer == TRANSFER_NONE ||
	    instruction->transfer == TRANSFER_TRAP)
		return false;
	if (instruction->transfer == TRANSFER_RETURN)
		return true;
	if (!is_indirect(instruction) && location_of(builder, instruction->target) != branch->to)
		return false;

	struct flow_edge *edge = find_edge(builder, branch->from, branch->to, true);
	if (edge) {
		edge->count =
			saturating_add(edge->count, flow_scaled(builder->flow, branch->weight));
		edge->mispredicted =
			saturating_add(edge->mispredicted,
				       flow_scaled(builder->flow, branch->mispredicted_weight));
	}
	if (!leaves_function(builder, instruction, branch->to))
		return edge || add_stray_jump(builder, branch);
	table_add(&builder->calls,
		  &(struct call_row){instruction->address, branch->to, branch->weight,
				     branch->mispredicted_weight, 0});
	return true;
}

static void add_samples(struct builder *builder)
{
	const struct profile *profile = builder->flow->profile;
	size_t run_count, branch_count;
	const struct sampled_run *runs = rows_of(builder, &profile->sampled_runs, &run_count);
	const struct sampled_branch *branches =
		rows_of(builder, &profile->sampled_branches, &branch_count);
	uint64_t misfit_runs = 0, misfit_branches = 0;

	place_barriers(builder);
	for (size_t i = 0; i < run_count; i++) {
		if (!add_run(builder, runs[i].start, runs[i].last, runs[i].weight))
			misfit_runs = saturating_add(misfit_runs, runs[i].records);
	}
	sum_runs(builder);
	add_sampled_fall_throughs(builder);
	for (size_t i = 0; i < branch_count; i++) {
		if (!add_sampled_branch(builder, &branches[i]))
			misfit_branches = saturating_add(misfit_branches, branches[i].records);
	}
	/* One record gives both a run and a branch. */
	builder->dropped_records = MAX(misfit_runs, misfit_branches);
}

static void add_counted_flow(struct builder *builder)
{
	const struct profile *profile = builder->flow->profile;
	size_t run_count, edge_count;
	const struct counted_run *runs = rows_of(builder, &profile->counted_runs, &run_count);
	const struct counted_edge *edges = rows_of(builder, &profile->counted_edges, &edge_count);

	for (size_t i = 0; i < run_count; i++)
		builder->dropped_records +=
			!add_run(builder, runs[i].start, runs[i].last, runs[i].count);
	sum_runs(builder);
	for (size_t i = 0; i < edge_count; i++) {
		struct flow_edge *edge = find_edge(builder, edges[i].from, edges[i].to, false);

		if (edge)
			edge->count = edges[i].count;
		builder->dropped_records += !edge;
	}
}

/*
 * Probes name the function that a call reached. The callee that matters here is the one that the
 * instruction names, which differs if it is a PLT stub, or made a tail call that no probe saw.
 */
static void add_counted_call(struct builder *builder, const struct counted_call *call)
{
	const struct instruction *instruction =
		cfg_instruction_at(builder->cfg, location_address(call->site));
	const struct function *reached = flow_function_at(builder->flow, call->target);
	struct call_row row = {location_address(call->site), call->target, .counted = call->count};

	if (!instruction || instruction->transfer == TRANSFER_NONE)
		return;
	if (!is_indirect(instruction))
		row.target = location_of(builder, instruction->target);

	const struct function *named = flow_function_at(builder->flow, row.target);
	if (row.target != call->target && !(named && named->is_plt_stub))
		return;
	if (reached && builder->counts->source != FLOW_EXACT)
		row.counted = flow_extrapolated(builder->flow, reached, call->count);
	table_add(&builder->calls, &row);
}

/* With exact edges, jumps to other functions are known even if nothing counted them as calls. */
static void add_counted_departures(struct builder *builder)
{
	for (uint32_t i = 0; i < builder->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(builder->cfg, i);

		if (edge->to_block == NO_BLOCK && edge->kind != EDGE_FALL_THROUGH)
			table_add(&builder->calls,
				  &(struct call_row){edge->from, location_of(builder, edge->to),
						     .weight = builder->counts->edges[i].count});
	}
}

static void choose_calls(struct builder *builder)
{
	bool is_exact = builder->counts->source == FLOW_EXACT;

	table_sort(&builder->calls);
	table_for_each(const struct call_row, row, &builder->calls) {
		struct flow_call call = {
			.site = row->site,
			.target = row->target,
			.callee = flow_function_at(builder->flow, row->target),
			.count = executions(builder, row->weight),
		};
		bool is_probed = call.callee && flow_trusts_probe(builder->flow, call.callee);

		if (row->counted && (!call.count || (is_probed && !is_exact)))
			call.count = row->counted;
		call.mispredicted =
			MIN(flow_scaled(builder->flow, row->mispredicted_weight), call.count);
		if (call.count)
			g_array_append_val(builder->counts->calls, call);
	}
}

static void choose_entries(const struct flow *flow, struct function_flow *counts)
{
	const struct activity *activity = flow_activity(flow, counts->function);
	const struct counted_function *counted = activity->counted;

	counts->has_exact_entries =
		counted && counted->exact_entry_captures == flow->module->captures;
	if (counts->has_exact_entries ||
	    (counted && counted->entries &&
	     (flow_trusts_probe(flow, counts->function) || !activity->entry_weight))) {
		counts->entries = flow_extrapolated(flow, counts->function, counted->entries);
		counts->external_entries =
			flow_extrapolated(flow, counts->function, counted->external_entries);
	} else {
		counts->entries = flow_scaled(flow, activity->entry_weight);
		counts->external_entries = flow_scaled(flow, activity->external_weight);
	}
	if (counts->source == FLOW_EXACT && !counted && counts->cfg->blocks->len) {
		g_autofree uint64_t *arrivals = function_flow_arrivals(counts);

		counts->entries = arrivals[0];
	}
}

static void fill(struct builder *builder)
{
	size_t count;
	const struct counted_call *calls =
		rows_of(builder, &builder->flow->profile->counted_calls, &count);

	if (builder->counts->source == FLOW_SAMPLED)
		add_samples(builder);
	if (builder->counts->source == FLOW_EXACT) {
		add_counted_flow(builder);
		add_counted_departures(builder);
	}
	for (size_t i = 0; i < count; i++)
		add_counted_call(builder, &calls[i]);
	choose_calls(builder);
	choose_entries(builder->flow, builder->counts);
}

struct function_flow *function_flow_new(struct flow *flow, const struct function *function)
{
	const struct activity *activity = flow_activity(flow, function);
	struct cfg *cfg = cfg_build(flow->binary, function);
	struct function_flow *counts = g_new(struct function_flow, 1);
	g_autofree struct tally *tallies = g_new0(struct tally, cfg->instructions->len + 1);
	struct builder builder = {.flow = flow, .counts = counts, .cfg = cfg, .tallies = tallies};

	*counts = (struct function_flow){
		.function = function,
		.cfg = cfg,
		.source = activity->source,
		.records = activity->source == FLOW_SAMPLED ? activity->records : 0,
		.instruction_counts = g_new0(uint64_t, cfg->instructions->len),
		.block_counts = g_new0(uint64_t, cfg->blocks->len),
		.edges = g_new0(struct flow_edge, cfg->edges->len),
		.calls = array_new(struct flow_call),
		.stray_jumps = array_new(struct flow_call),
	};
	table_init(&builder.calls, sizeof(struct call_row), 2);
	fill(&builder);
	table_done(&builder.calls);
	if (g_hash_table_add(flow->decoded, (void *)function))
		flow->dropped_records =
			saturating_add(flow->dropped_records, builder.dropped_records);
	return counts;
}

void function_flow_free(struct function_flow *counts)
{
	cfg_free(counts->cfg);
	g_free(counts->instruction_counts);
	g_free(counts->block_counts);
	g_free(counts->edges);
	g_array_unref(counts->calls);
	g_array_unref(counts->stray_jumps);
	g_free(counts);
}

uint64_t *function_flow_arrivals(const struct function_flow *counts)
{
	uint64_t *arrivals = g_new0(uint64_t, counts->cfg->blocks->len + 1);

	for (uint32_t i = 0; i < counts->cfg->blocks->len; i++)
		arrivals[i] = counts->block_counts[i];
	for (uint32_t i = 0; i < counts->cfg->edges->len; i++) {
		uint32_t block = cfg_edge(counts->cfg, i)->to_block;

		if (block != NO_BLOCK)
			arrivals[block] =
				saturating_subtract(arrivals[block], counts->edges[i].count);
	}
	return arrivals;
}
