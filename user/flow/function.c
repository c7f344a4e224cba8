/* Turns the rows of a profile that fall in one function into counts on its graph. */
#include "estimate/range_sums.h"
#include "flow/activity.h"
#include "flow/flow.h"

#define NO_INSTRUCTION UINT32_MAX

struct builder {
	struct flow *flow;
	struct function_flow *counts;
	const struct cfg *cfg;
	const struct rates *rates;
	struct place *places; /* One for each instruction, and one more. */
	GArray *calls;	      /* Of struct call_row. */
	uint64_t dropped_records;
};

struct place {
	/* The counts of the runs that start and that end here, wide enough never to overflow. */
	unsigned __int128 starting, ending;
	/* How many earlier instructions never fall through, such as jumps and returns. */
	uint32_t barriers;
};

struct call_row {
	uint64_t site;
	location_t target;
	struct tally tally;
	const struct counted_function *probed; /* The function whose probe counted it, or NULL. */
	uint64_t mispredicted_weight;
	uint64_t departures; /* How often an exact edge left the function from here. */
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

/*
 * A run cannot pass an instruction that always branches. Counting those lets each run be checked in
 * constant time.
 */
static void place_barriers(struct builder *builder)
{
	for (uint32_t i = 0; i < builder->cfg->instructions->len; i++) {
		const struct instruction *instruction = cfg_instruction(builder->cfg, i);
		bool runs_on = instruction->transfer == TRANSFER_NONE ||
			       instruction->transfer == TRANSFER_CONDITIONAL;

		builder->places[i + 1].barriers = builder->places[i].barriers + !runs_on;
	}
}

/* Finds the indexes of a run's first and last instruction. False if it does not fit the code. */
static bool place_run(const struct builder *builder, location_t start, location_t last,
		      uint32_t *first_index, uint32_t *last_index)
{
	*first_index = index_at(builder, start);
	*last_index = index_at(builder, last);
	return *last_index != NO_INSTRUCTION && *first_index <= *last_index &&
	       builder->places[*first_index].barriers == builder->places[*last_index].barriers;
}

static uint64_t executions(const struct builder *builder, const struct sampled *sampled)
{
	return estimate_count(builder->flow->estimator, sampled, builder->flow->module);
}

static uint64_t mispredictions(uint64_t count, uint64_t mispredicted_weight, uint64_t weight)
{
	uint64_t part = saturating_round(count * ratio(mispredicted_weight, weight));

	return mispredicted_weight ? MIN(MAX(part, 1), count) : 0;
}

/*
 * A return counts at the instruction rate of the code that it comes back to, so that it agrees with
 * the rest of that code.
 */
static struct sampled returns_to(const struct builder *builder, uint64_t address)
{
	size_t count;
	const struct sampled_return *back =
		table_range(&builder->flow->returns, address, address + 1, &count);
	location_t at = location_of(builder, address);

	if (!back)
		return (struct sampled){0};
	return sampled_of_run(builder->rates, &(struct sampled_run){at, at, back->records,
								    back->weight, back->samples});
}

/* `passing` holds, for each instruction, the runs that went on into the next. */
static void add_sampled_fall_throughs(struct builder *builder, const struct sampled *passing)
{
	for (uint32_t i = 0; i < builder->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(builder->cfg, i);
		if (edge->kind != EDGE_FALL_THROUGH)
			continue;

		uint32_t from = index_at(builder, location_of(builder, edge->from));
		if (from == NO_INSTRUCTION)
			continue;
		builder->counts->sampled_edges[i] =
			instruction_is_call(cfg_instruction(builder->cfg, from))
				? returns_to(builder, edge->to)
				: sampled_at(builder->rates, &passing[from],
					     location_of(builder, edge->from));
	}
}

/* Returns the records that do not fit the code. */
static uint64_t add_sampled_runs(struct builder *builder)
{
	struct function_flow *counts = builder->counts;
	size_t count;
	const struct sampled_run *runs =
		rows_of(builder, &builder->flow->profile->sampled_runs, &count);
	owned(range_sums) sums = range_sums_new(builder->cfg->instructions->len);
	uint64_t misfits = 0;

	for (size_t i = 0; i < count; i++) {
		struct sampled sampled = sampled_of_run(builder->rates, &runs[i]);
		uint32_t first, last;

		if (place_run(builder, runs[i].start, runs[i].last, &first, &last)) {
			range_sums_add(sums, first, last, &sampled);
			sampled_add(&counts->sampled_instructions[last], &sampled);
		} else {
			add_to(&misfits, runs[i].records);
		}
	}

	const struct sampled *passing = range_sums_totals(sums);
	for (uint32_t i = 0; i < builder->cfg->instructions->len; i++) {
		struct sampled *sampled = &counts->sampled_instructions[i];

		sampled_add(sampled, &passing[i]);
		*sampled =
			sampled_at(builder->rates, sampled,
				   location_of(builder, cfg_instruction(builder->cfg, i)->address));
		counts->instruction_counts[i] = executions(builder, sampled);
	}
	add_sampled_fall_throughs(builder, passing);
	return misfits;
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

static bool add_stray_jump(struct builder *builder, const struct sampled_branch *branch,
			   const struct flow_edge *taken)
{
	struct flow_call jump = {
		.site = location_address(branch->from),
		.target = branch->to,
		.callee = builder->counts->function,
		.count = taken->count,
		.mispredicted = taken->mispredicted,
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
	struct sampled sampled = sampled_of_branch(builder->rates, branch);
	uint64_t count = executions(builder, &sampled);
	struct flow_edge taken = {
		count, mispredictions(count, branch->mispredicted_weight, branch->weight)};

	if (edge) {
		sampled_add(&builder->counts->sampled_edges[edge - builder->counts->edges],
			    &sampled);
		add_to(&edge->mispredicted, taken.mispredicted);
	}
	if (!leaves_function(builder, instruction, branch->to))
		return edge || add_stray_jump(builder, branch, &taken);

	struct call_row row = {instruction->address, branch->to, .tally.sampled = sampled,
			       .mispredicted_weight = branch->mispredicted_weight};
	g_array_append_val(builder->calls, row);
	return true;
}

static void add_samples(struct builder *builder)
{
	struct function_flow *counts = builder->counts;
	size_t count;
	const struct sampled_branch *branches =
		rows_of(builder, &builder->flow->profile->sampled_branches, &count);

	counts->sampled_instructions = g_new0(struct sampled, builder->cfg->instructions->len);
	counts->sampled_edges = g_new0(struct sampled, builder->cfg->edges->len);
	place_barriers(builder);

	uint64_t misfit_runs = add_sampled_runs(builder), misfit_branches = 0;
	for (size_t i = 0; i < count; i++) {
		if (!add_sampled_branch(builder, &branches[i]))
			add_to(&misfit_branches, branches[i].records);
	}
	for (uint32_t i = 0; i < builder->cfg->edges->len; i++) {
		struct flow_edge *edge = &counts->edges[i];

		edge->count = executions(builder, &counts->sampled_edges[i]);
		edge->mispredicted = MIN(edge->mispredicted, edge->count);
	}
	/* A record gives both a run and a branch, so adding the two would count it twice. */
	builder->dropped_records = MAX(misfit_runs, misfit_branches);
}

static void add_counted_runs(struct builder *builder)
{
	size_t count;
	const struct counted_run *runs =
		rows_of(builder, &builder->flow->profile->counted_runs, &count);
	unsigned __int128 running = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t first, last;

		if (place_run(builder, runs[i].start, runs[i].last, &first, &last)) {
			builder->places[first].starting += runs[i].count;
			builder->places[last].ending += runs[i].count;
		} else {
			builder->dropped_records++;
		}
	}
	for (uint32_t i = 0; i < builder->cfg->instructions->len; i++) {
		running += builder->places[i].starting;
		builder->counts->instruction_counts[i] = MIN(running, UINT64_MAX);
		running -= builder->places[i].ending;
	}
}

static void add_counted_edges(struct builder *builder)
{
	size_t edge_count;
	const struct counted_edge *edges =
		rows_of(builder, &builder->flow->profile->counted_edges, &edge_count);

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
	struct call_row row = {location_address(call->site), call->target,
			       .tally.counted = call->count,
			       .probed = profile_counted(builder->flow->profile, call->target)};

	if (!instruction || instruction->transfer == TRANSFER_NONE)
		return;
	if (!is_indirect(instruction))
		row.target = location_of(builder, instruction->target);

	const struct function *named = flow_function_at(builder->flow, row.target);
	if (row.target != call->target && !(named && named->is_plt_stub))
		return;
	g_array_append_val(builder->calls, row);
}

/* With exact edges, jumps to other functions are known even if nothing counted them as calls. */
static void add_counted_departures(struct builder *builder)
{
	for (uint32_t i = 0; i < builder->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(builder->cfg, i);
		struct call_row row = {edge->from, location_of(builder, edge->to),
				       .departures = builder->counts->edges[i].count};

		if (edge->to_block == NO_BLOCK && edge->kind != EDGE_FALL_THROUGH)
			g_array_append_val(builder->calls, row);
	}
}

static int compare_call_rows(const void *a, const void *b)
{
	const struct call_row *left = a, *right = b;

	return compare_numbers(left->site, right->site)
		       ?: compare_numbers(left->target, right->target);
}

/* Sums up the rows from `*next` on that have one site and target. */
static struct call_row take_call_row(GArray *rows, guint *next)
{
	struct call_row sum = g_array_index(rows, struct call_row, *next);

	while (++*next < rows->len) {
		const struct call_row *row = &g_array_index(rows, struct call_row, *next);

		if (compare_call_rows(&sum, row) != 0)
			break;
		tally_add(&sum.tally, &row->tally);
		add_to(&sum.mispredicted_weight, row->mispredicted_weight);
		add_to(&sum.departures, row->departures);
		sum.probed = sum.probed ?: row->probed;
	}
	return sum;
}

static void count_calls(struct builder *builder)
{
	const struct flow *flow = builder->flow;

	g_array_sort(builder->calls, compare_call_rows);
	for (guint next = 0; next < builder->calls->len;) {
		struct call_row row = take_call_row(builder->calls, &next);
		struct basis basis = {flow->module, row.probed,
				      builder->counts->source == FLOW_EXACT ||
					      probe_has_exact_callers(flow->profile, row.probed)};
		uint64_t count =
			row.departures ?: estimate_tally(flow->estimator, &row.tally, &basis).count;
		struct flow_call call = {
			.site = row.site,
			.target = row.target,
			.callee = flow_function_at(flow, row.target),
			.count = count,
			.mispredicted = mispredictions(count, row.mispredicted_weight,
						       row.tally.sampled.weight),
		};

		if (count)
			g_array_append_val(builder->counts->calls, call);
	}
}

static void count_entries(const struct flow *flow, struct function_flow *counts)
{
	const struct activity *activity = flow_activity(flow, counts->function);
	const struct counted_function *counted = activity->counted;
	struct entry_figures figures =
		estimate_function_entries(flow->estimator, flow->module, counted,
					  &activity->entries, &activity->external_entries);

	counts->has_exact_entries = figures.all.quality == QUALITY_EXACT;
	counts->entries = figures.all.count;
	counts->external_entries = figures.external.count;
	if (counts->source == FLOW_EXACT && !counted && counts->cfg->blocks->len) {
		g_autofree uint64_t *arrivals = function_flow_arrivals(counts);

		counts->entries = arrivals[0];
	}
}

static void fill(struct builder *builder)
{
	struct function_flow *counts = builder->counts;
	size_t count;
	const struct counted_call *calls =
		rows_of(builder, &builder->flow->profile->counted_calls, &count);

	if (counts->source == FLOW_SAMPLED)
		add_samples(builder);
	if (counts->source == FLOW_EXACT) {
		add_counted_runs(builder);
		add_counted_edges(builder);
		add_counted_departures(builder);
	}
	for (size_t i = 0; i < count; i++)
		add_counted_call(builder, &calls[i]);
	for (uint32_t i = 0; i < builder->cfg->blocks->len; i++)
		counts->block_counts[i] =
			counts->instruction_counts[cfg_block(builder->cfg, i)->first_instruction];
	count_calls(builder);
	count_entries(builder->flow, counts);
}

struct function_flow *function_flow_new(struct flow *flow, const struct function *function)
{
	const struct activity *activity = flow_activity(flow, function);
	struct cfg *cfg = cfg_build(flow->binary, function);
	struct function_flow *counts = g_new(struct function_flow, 1);
	g_autofree struct place *places = g_new0(struct place, cfg->instructions->len + 1);
	g_autoptr(GArray) calls = array_new(struct call_row);
	struct builder builder = {flow,	  counts,	 cfg, estimator_rates(flow->estimator),
				  places, .calls = calls};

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
	fill(&builder);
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
	g_free(counts->sampled_instructions);
	g_free(counts->sampled_edges);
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
