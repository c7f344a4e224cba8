#include "report/listing.h"

#include "base/text.h"

struct builder {
	struct listing *listing;
	const struct node *node;
	struct basis basis;
	uint64_t *records; /* For each instruction, the sampled runs that covered it. */
};

static enum quality quality_of(const struct listing *listing, const struct node *node)
{
	const struct call_graph *graph = listing->report->graph;

	if (listing->counts->source == FLOW_SAMPLED)
		return profile_is_scaled(graph->profile) ? QUALITY_ESTIMATED : QUALITY_SHARE;
	if (node_has_exact_edges(node))
		return QUALITY_EXACT;
	if (listing->counts->source != FLOW_EXACT)
		return QUALITY_NOT_COUNTED;
	return graph->profile->totals[TOTAL_WEIGHTED_CAPTURES] ? QUALITY_ESTIMATED
							       : QUALITY_AT_LEAST;
}

static struct figure make_figure(const struct builder *builder, uint64_t count, uint64_t records)
{
	if (builder->listing->counts->source != FLOW_SAMPLED)
		return (struct figure){.quality = builder->listing->quality, .count = count};

	/* The flow has applied the scale, and a figure applies it again. */
	struct tally tally = {
		.weight = saturating_round(count / profile_scale(builder->basis.profile)),
		.records = records,
	};
	return figure_from_samples(&tally, &builder->basis);
}

static location_t locate(const struct builder *builder, uint64_t address)
{
	return location_make(builder->node->module->number, address);
}

static const void *rows_of(const struct builder *builder, const struct table *table, size_t *count)
{
	location_t start = node_location(builder->node);

	return table_range(table, start, start + builder->node->symbol->size, count);
}

/* The instruction that covers an address of the function. There must be one. */
static size_t index_at(const struct listing *listing, location_t location)
{
	return MAX(array_rank(listing->cfg->instructions, location_address(location)), 1) - 1;
}

static void count_instructions(struct builder *builder)
{
	struct listing *listing = builder->listing;
	const struct profile *profile = builder->basis.profile;
	size_t run_count;
	const struct sampled_run *runs = rows_of(builder, &profile->sampled_runs, &run_count);

	for (size_t i = 0; i < run_count; i++) {
		if (runs[i].last < runs[i].start)
			continue;
		builder->records[index_at(listing, runs[i].start)] += runs[i].records;
		builder->records[index_at(listing, runs[i].last) + 1] -= runs[i].records;
	}
	for (uint32_t i = 0; i < listing->cfg->instructions->len; i++) {
		builder->records[i + 1] += builder->records[i];
		listing->instructions[i].instruction = cfg_instruction(listing->cfg, i);
		listing->instructions[i].count = make_figure(
			builder, listing->counts->instruction_counts[i], builder->records[i]);
	}
}

static void time_instructions(struct builder *builder)
{
	struct listing *listing = builder->listing;
	const struct profile *profile = builder->basis.profile;
	size_t count;
	const struct sampled_time *times = rows_of(builder, &profile->sampled_times, &count);

	for (size_t i = 0; i < count; i++)
		add_to(&listing->instructions[index_at(listing, times[i].at)].ns, times[i].ns);
	times = rows_of(builder, &profile->kernel_times, &count);
	for (size_t i = 0; i < count; i++)
		add_to(&listing->instructions[index_at(listing, times[i].at)].kernel_ns,
		       times[i].ns);
}

static uint64_t edge_records(const struct builder *builder, const struct listed_edge *edge)
{
	location_t from = locate(builder, edge->from);
	size_t count;
	const struct sampled_branch *taken =
		table_range(&builder->basis.profile->sampled_branches, from, from + 1, &count);
	uint64_t passing = builder->records[index_at(builder->listing, from)], records = 0;
	bool falls_through = edge->kind == EDGE_FALL_THROUGH;

	for (size_t i = 0; i < count; i++) {
		if (falls_through ? taken[i].kind == BRANCH_CONDITIONAL
				  : taken[i].to == locate(builder, edge->to))
			records = saturating_add(records, taken[i].records);
	}
	return falls_through ? saturating_subtract(passing, records) : records;
}

static void add_edge(struct builder *builder, uint64_t from, uint64_t to, enum edge_kind kind,
		     uint64_t count)
{
	struct listed_edge edge = {
		.from = from,
		.to = to,
		.to_block = cfg_block_at(builder->listing->cfg, to),
		.kind = kind,
	};

	edge.count = make_figure(builder, count, count ? edge_records(builder, &edge) : 0);
	g_array_append_val(builder->listing->edges, edge);
}

static int compare_edges(const void *a, const void *b)
{
	const struct listed_edge *left = a, *right = b;

	return compare_numbers(left->from, right->from)
		       ?: compare_numbers(right->kind, left->kind)
		       ?: figure_compare(&left->count, &right->count);
}

static void count_edges(struct builder *builder)
{
	struct listing *listing = builder->listing;
	g_autofree double *totals = g_new0(double, listing->cfg->instructions->len);

	for (uint32_t i = 0; i < listing->cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(listing->cfg, i);

		add_edge(builder, edge->from, edge->to, edge->kind,
			 listing->counts->edges[i].count);
	}
	array_for_each(const struct flow_call, jump, listing->counts->stray_jumps)
		add_edge(builder, jump->site, location_address(jump->target), EDGE_JUMP_TABLE,
			 jump->count);
	g_array_sort(listing->edges, compare_edges);
	array_for_each(const struct listed_edge, edge, listing->edges) {
		size_t index = index_at(listing, edge->from);

		totals[index] += edge->count.count;
		if (listing->instructions[index].edge_count++ == 0)
			listing->instructions[index].edges = edge;
	}
	array_for_each(struct listed_edge, edge, listing->edges)
		edge->share = ratio(edge->count.count, totals[index_at(listing, edge->from)]);
}

static int compare_calls(const void *a, const void *b)
{
	const struct listed_call *left = a, *right = b;

	return compare_numbers(left->site, right->site)
		       ?: figure_compare(&left->count, &right->count);
}

/* From the call graph, so that they agree with the function's list of callees. */
static void count_calls(struct listing *listing, const struct node *node)
{
	for (uint32_t i = 0; i < node->callee_count; i++) {
		const struct link *link = node->callees[i];

		for (const struct call *call = link->sites; call < link->sites + link->site_count;
		     call++) {
			struct listed_call listed = {call->site, link->callee,
						     call_figure(listing->report->graph, call)};

			if (cfg_instruction_at(listing->cfg, call->site))
				g_array_append_val(listing->calls, listed);
		}
	}
	g_array_sort(listing->calls, compare_calls);
	array_for_each(const struct listed_call, call, listing->calls) {
		struct listed_instruction *site =
			&listing->instructions[index_at(listing, call->site)];

		if (site->call_count++ == 0)
			site->calls = call;
	}
}

/* Without a scale, calls and blocks are shares of different wholes. Here they get one. */
static void share_out(struct listing *listing)
{
	struct listed_instruction *end = listing->instructions + listing->cfg->instructions->len;

	for (struct listed_instruction *listed = listing->instructions; listed < end; listed++)
		listing->hottest = MAX(listing->hottest, listed->count.count);
	if (listing->quality != QUALITY_SHARE)
		return;
	for (struct listed_instruction *listed = listing->instructions; listed < end; listed++)
		listed->count.share = MIN(ratio(listed->count.count, listing->hottest), 1);
	array_for_each(struct listed_edge, edge, listing->edges)
		edge->count.share = MIN(ratio(edge->count.count, listing->hottest), 1);
	array_for_each(struct listed_call, call, listing->calls)
		call->count.share = MIN(ratio(call->count.count, listing->hottest), 1);
}

static void fill(struct listing *listing, const struct node *node)
{
	g_autofree uint64_t *records = g_new0(uint64_t, listing->cfg->instructions->len + 1);
	struct builder builder = {
		.listing = listing,
		.node = node,
		.basis = {listing->report->profile, node->module},
		.records = records,
	};

	listing->quality = quality_of(listing, node);
	count_instructions(&builder);
	time_instructions(&builder);
	count_edges(&builder);
	count_calls(listing, node);
	share_out(listing);
}

struct listing *listing_new(const struct report *report, const struct node *node, GError **error)
{
	if (!node->symbol)
		return fail_null(error, "no symbol says where its functions begin");
	if (module_is_generated(node->module))
		return fail_null(error, "generated code is not kept in a profile");

	const struct module_code *code = annotator_code(report->annotator, node->module);
	if (!code->flow)
		return fail_null(error, "%s", code->fault->message);

	struct binary *binary = flow_binary(code->flow);
	const struct function *function = binary_function_at(binary, node->symbol->address);
	if (!function || function->address != node->symbol->address)
		return fail_null(error,
				 "%s has no symbol for it; name a file that has with --binary",
				 binary_path(binary));

	owned(function_flow) counts = function_flow_new(code->flow, function);
	if (counts->cfg->instructions->len == 0)
		return fail_null(error, "%s holds no instructions there", binary_path(binary));

	struct listing *listing = g_new(struct listing, 1);
	*listing = (struct listing){
		.report = report,
		.code = code,
		.cfg = counts->cfg,
		.instructions = g_new0(struct listed_instruction, counts->cfg->instructions->len),
		.edges = array_new(struct listed_edge),
		.calls = array_new(struct listed_call),
	};
	listing->counts = g_steal_pointer(&counts);
	fill(listing, node);
	return listing;
}

void listing_free(struct listing *listing)
{
	function_flow_free(listing->counts);
	g_free(listing->instructions);
	g_array_unref(listing->edges);
	g_array_unref(listing->calls);
	g_free(listing);
}

char *listing_text(const struct listing *listing, const struct instruction *instruction)
{
	struct binary *binary = flow_binary(listing->code->flow);
	g_autofree char *text = instruction_text(binary, instruction->address);
	const struct function *target =
		instruction->target ? binary_function_at(binary, instruction->target) : NULL;

	if (!target || (target == listing->cfg->function && !instruction_is_call(instruction)))
		return g_steal_pointer(&text);

	g_autofree char *name = text_demangle(target->name);
	return g_strdup_printf("%s <%s>", text, name);
}

size_t listing_frames(const struct listing *listing, uint64_t address,
		      const struct source_frame **frames)
{
	struct debug_info *info = listing->code->debug_info;

	return info ? debug_info_frames(info, address, frames) : 0;
}

GPtrArray *listing_notes(const struct listing *listing)
{
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
	const struct module_code *code = listing->code;
	const char *fault = code->fault ? code->fault->message : debug_info_fault(code->debug_info);

	if (listing->quality == QUALITY_NOT_COUNTED)
		g_ptr_array_add(notes, g_strdup("Its blocks were neither sampled nor counted; "
						"--exact=edges counts them."));
	if (listing->quality == QUALITY_SHARE)
		g_ptr_array_add(notes, g_strdup("The profile has no scale, so counts are shares "
						"of the function's hottest instruction."));
	if (listing->cfg->unproven)
		g_ptr_array_add(notes, g_strdup_printf("It may have more blocks and edges: %s.",
						       listing->cfg->unproven));
	if (fault)
		g_ptr_array_add(notes, g_strdup_printf("Source lines are missing: %s.", fault));
	return notes;
}
