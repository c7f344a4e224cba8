#include "report/listing.h"

#include "base/text.h"

struct builder {
	struct listing *listing;
	const struct node *node;
	const struct estimator *estimator;
};

static enum quality quality_of(const struct listing *listing, const struct node *node)
{
	const struct call_graph *graph = listing->report->graph;

	if (listing->counts->source == FLOW_SAMPLED)
		return call_graph_is_scaled(graph) ? QUALITY_ESTIMATED : QUALITY_SHARE;
	if (listing->counts->source != FLOW_EXACT && !node_has_exact_edges(node))
		return QUALITY_NOT_COUNTED;
	return estimate_counted(graph->estimator, 0, node_has_exact_edges(node)).quality;
}

/* The count of one instruction or edge. `sampled` is the flow's array of those, or NULL. */
static struct figure make_figure(const struct builder *builder, uint64_t count,
				 const struct sampled *sampled, size_t index)
{
	enum quality quality = builder->listing->quality;

	if (sampled)
		return estimate_sampled(builder->estimator, &sampled[index], builder->node->module);
	if (quality == QUALITY_NOT_COUNTED)
		return (struct figure){.quality = quality};
	return estimate_counted(builder->estimator, count, quality == QUALITY_EXACT);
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
	const struct function_flow *counts = listing->counts;

	for (uint32_t i = 0; i < listing->cfg->instructions->len; i++) {
		listing->instructions[i].instruction = cfg_instruction(listing->cfg, i);
		listing->instructions[i].count = make_figure(builder, counts->instruction_counts[i],
							     counts->sampled_instructions, i);
	}
}

static void time_instructions(struct builder *builder)
{
	struct listing *listing = builder->listing;
	const struct profile *profile = listing->report->profile;
	size_t count;
	const struct sampled_time *times = rows_of(builder, &profile->sampled_times, &count);

	for (size_t i = 0; i < count; i++)
		add_to(&listing->instructions[index_at(listing, times[i].at)].ns, times[i].ns);
	times = rows_of(builder, &profile->kernel_times, &count);
	for (size_t i = 0; i < count; i++)
		add_to(&listing->instructions[index_at(listing, times[i].at)].kernel_ns,
		       times[i].ns);
}

/*
 * Until all edges are added, `share` holds a plain amount. For samples that is the weight, which no
 * error in the instruction rate can skew.
 */
static void add_edge(struct builder *builder, const struct edge *edge, uint64_t count,
		     const struct sampled *sampled, size_t index)
{
	struct listed_edge listed = {
		.from = edge->from,
		.to = edge->to,
		.to_block = cfg_block_at(builder->listing->cfg, edge->to),
		.kind = edge->kind,
		.count = make_figure(builder, count, sampled, index),
		.share = sampled ? sampled[index].weight : count,
	};

	g_array_append_val(builder->listing->edges, listed);
}

static void add_stray_jump(struct builder *builder, const struct flow_call *jump)
{
	location_t from = locate(builder, jump->site);
	size_t count;
	const struct sampled_branch *taken = table_range(
		&builder->listing->report->profile->sampled_branches, from, from + 1, &count);
	const struct edge edge = {
		.from = jump->site, .to = location_address(jump->target), .kind = EDGE_JUMP_TABLE};
	struct sampled sum = {0};

	for (size_t i = 0; i < count; i++) {
		if (taken[i].to != jump->target)
			continue;

		struct sampled part =
			sampled_of_branch(estimator_rates(builder->estimator), &taken[i]);
		sampled_add(&sum, &part);
	}
	add_edge(builder, &edge, jump->count, &sum, 0);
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

	for (uint32_t i = 0; i < listing->cfg->edges->len; i++)
		add_edge(builder, cfg_edge(listing->cfg, i), listing->counts->edges[i].count,
			 listing->counts->sampled_edges, i);
	array_for_each(const struct flow_call, jump, listing->counts->stray_jumps)
		add_stray_jump(builder, jump);
	g_array_sort(listing->edges, compare_edges);
	array_for_each(const struct listed_edge, edge, listing->edges) {
		size_t index = index_at(listing, edge->from);

		totals[index] += edge->share;
		if (listing->instructions[index].edge_count++ == 0)
			listing->instructions[index].edges = edge;
	}
	array_for_each(struct listed_edge, edge, listing->edges)
		edge->share = ratio(edge->share, totals[index_at(listing, edge->from)]);
}

static int compare_calls(const void *a, const void *b)
{
	const struct listed_call *left = a, *right = b;

	return compare_numbers(left->site, right->site)
		       ?: figure_compare(&left->count, &right->count);
}

/* The counts come from the call graph, so that they agree with the function's list of callees. */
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

/* Figures too unsure for a count are shown as shares. This gives them all the same whole. */
static void share_out(struct listing *listing)
{
	struct listed_instruction *end = listing->instructions + listing->cfg->instructions->len;

	for (struct listed_instruction *listed = listing->instructions; listed < end; listed++)
		listing->hottest = MAX(listing->hottest, listed->count.count);
	if (listing->hottest == 0)
		return;
	for (struct listed_instruction *listed = listing->instructions; listed < end; listed++)
		listed->count = figure_among(listed->count, listing->hottest);
	array_for_each(struct listed_edge, edge, listing->edges)
		edge->count = figure_among(edge->count, listing->hottest);
	array_for_each(struct listed_call, call, listing->calls)
		call->count = figure_among(call->count, listing->hottest);
}

static void fill(struct listing *listing, const struct node *node)
{
	struct builder builder = {listing, node, listing->report->graph->estimator};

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
	if (!code->binary)
		return fail_null(error, "%s", code->fault->message);

	struct binary *binary = code->binary;
	const struct function *function = binary_function_at(binary, node->symbol->address);
	if (!function || function->address != node->symbol->address)
		return fail_null(error,
				 "%s has no symbol for it; name a file that has with --binary",
				 binary_path(binary));

	struct flow *flow =
		annotator_flow(report->annotator, report->graph->estimator, node->module);
	owned(function_flow) counts = function_flow_new(flow, function);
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
	struct binary *binary = listing->code->binary;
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

static bool is_share(const struct figure *figure)
{
	return figure->quality == QUALITY_SHARE && figure->count > 0;
}

static bool has_shares(const struct listing *listing)
{
	bool found = false;

	for (uint32_t i = 0; i < listing->cfg->instructions->len; i++)
		found |= is_share(&listing->instructions[i].count);
	array_for_each(const struct listed_edge, edge, listing->edges)
		found |= is_share(&edge->count);
	return found;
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
	else if (has_shares(listing))
		g_ptr_array_add(notes, g_strdup("A count that is too unsure is given as a share of "
						"the function's hottest instruction."));
	if (listing->cfg->unproven)
		g_ptr_array_add(notes, g_strdup_printf("It may have more blocks and edges: %s.",
						       listing->cfg->unproven));
	if (fault)
		g_ptr_array_add(notes, g_strdup_printf("Source lines are missing: %s.", fault));
	return notes;
}
