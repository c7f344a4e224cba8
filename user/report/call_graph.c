#include "report/call_graph.h"

static void add_samples(struct call_graph *graph)
{
	table_for_each(const struct sampled_time, time, &graph->profile->sampled_times) {
		struct node *node = call_graph_node_at(graph, time->at);

		node->samples = saturating_add(node->samples, time->samples);
		node->ns = saturating_add(node->ns, time->ns);
		graph->samples = saturating_add(graph->samples, time->samples);
		graph->ns = saturating_add(graph->ns, time->ns);
	}
	table_for_each(const struct sampled_branch, branch, &graph->profile->sampled_branches) {
		struct node *node = call_graph_node_at(graph, branch->from);

		node->branch_weight = saturating_add(node->branch_weight, branch->weight);
	}
}

double call_graph_user_share(const struct call_graph *graph, uint64_t ns)
{
	return ratio(ns, graph->ns) * (1 - profile_kernel_share(graph->profile));
}

double call_graph_kernel_share(const struct call_graph *graph, uint64_t kernel_ns)
{
	return ratio(kernel_ns, graph->kernel_ns) * profile_kernel_share(graph->profile);
}

static void add_kernel_samples(struct call_graph *graph)
{
	table_for_each(const struct sampled_time, time, &graph->profile->kernel_times) {
		struct node *node = call_graph_node_at(graph, time->at);

		add_to(&node->kernel_samples, time->samples);
		add_to(&node->kernel_ns, time->ns);
		add_to(&graph->kernel_ns, time->ns);
	}
}

static void add_shares(struct call_graph *graph)
{
	array_for_each(struct node, node, graph->nodes.all) {
		node->user_share = call_graph_user_share(graph, node->ns);
		node->kernel_share = call_graph_kernel_share(graph, node->kernel_ns);
	}
}

static void add_counted_runs(struct call_graph *graph)
{
	table_for_each(const struct counted_run, run, &graph->profile->counted_runs)
		call_graph_node_at(graph, run->start)->has_counted_runs |= run->count > 0;
}

/*
 * A count of zero is not taken as exact, because exact edges do not name a callee that is in
 * another module and had no probe.
 */
static struct figure figure_of_calls(const struct call_graph *graph, const struct call *call,
				     const struct tally *tally)
{
	const struct node *callee = call->callee;
	bool is_exact = probe_has_exact_callers(graph->profile, callee->probed) ||
			node_has_exact_edges(call->caller);
	struct basis basis = {callee->module, callee->probed, is_exact && tally->counted > 0};

	return figure_among(estimate_tally(graph->estimator, tally, &basis), graph->sampled_calls);
}

struct figure call_figure(const struct call_graph *graph, const struct call *call)
{
	return figure_of_calls(graph, call, &call->tally);
}

static void add_links(struct call_graph *graph)
{
	const struct call *calls = (void *)graph->calls->data;

	graph->links = array_new(struct link);
	for (size_t next = 0; next < graph->calls->len;) {
		struct link link = {calls[next].caller, calls[next].callee, .sites = &calls[next]};
		struct tally tally = {0};

		for (; next < graph->calls->len && calls[next].caller == link.caller &&
		       calls[next].callee == link.callee;
		     next++, link.site_count++)
			tally_add(&tally, &calls[next].tally);
		link.calls = figure_of_calls(graph, link.sites, &tally);
		g_array_append_val(graph->links, link);
	}
}

static int compare_by_callee(const void *a, const void *b)
{
	const struct link *left = *(struct link *const *)a, *right = *(struct link *const *)b;

	return compare_numbers(left->callee, right->callee)
		       ?: figure_compare(&left->calls, &right->calls)
		       ?: compare_numbers(left, right);
}

static int compare_by_caller(const void *a, const void *b)
{
	const struct link *left = *(struct link *const *)a, *right = *(struct link *const *)b;

	return compare_numbers(left->caller, right->caller)
		       ?: figure_compare(&left->calls, &right->calls)
		       ?: compare_numbers(left, right);
}

static struct link **sort_links(GArray *links, GCompareFunc compare)
{
	struct link **sorted = g_new(struct link *, links->len + 1);

	for (size_t i = 0; i < links->len; i++)
		sorted[i] = &g_array_index(links, struct link, i);
	qsort(sorted, links->len, sizeof(*sorted), compare);
	return sorted;
}

static void attach_links(struct call_graph *graph)
{
	graph->by_callee = sort_links(graph->links, compare_by_callee);
	graph->by_caller = sort_links(graph->links, compare_by_caller);
	for (size_t i = 0; i < graph->links->len; i++) {
		struct node *callee = graph->by_callee[i]->callee;
		struct node *caller = graph->by_caller[i]->caller;

		if (callee->caller_count++ == 0)
			callee->callers = &graph->by_callee[i];
		if (caller->callee_count++ == 0)
			caller->callees = &graph->by_caller[i];
	}
}

static void count_entries(const struct call_graph *graph, struct node *node)
{
	struct sampled all = {0}, external = {0};

	for (uint32_t i = 0; i < node->caller_count; i++) {
		const struct link *link = node->callers[i];

		for (const struct call *call = link->sites; call < link->sites + link->site_count;
		     call++) {
			if (call->is_entry)
				sampled_add(&all, &call->tally.sampled);
			if (call->is_entry && link->caller->module != node->module)
				sampled_add(&external, &call->tally.sampled);
		}
	}

	struct entry_figures figures = estimate_function_entries(graph->estimator, node->module,
								 node->probed, &all, &external);
	node->entries = figure_among(figures.all, graph->sampled_calls);
	node->external_entries = figure_among(figures.external, graph->sampled_calls);
}

struct call_graph *call_graph_new(const struct profile *profile)
{
	struct call_graph *graph = g_new0(struct call_graph, 1);

	graph->profile = profile;
	graph->estimator = estimator_new(profile);
	nodes_init(&graph->nodes, profile);
	add_samples(graph);
	add_kernel_samples(graph);
	add_shares(graph);
	add_counted_runs(graph);
	graph->calls = calls_collect(&graph->nodes, estimator_rates(graph->estimator));
	array_for_each(const struct call, call, graph->calls)
		graph->sampled_calls += estimate_count(graph->estimator, &call->tally.sampled,
						       call->callee->module);
	add_links(graph);
	attach_links(graph);
	array_for_each(struct node, node, graph->nodes.all) {
		if (!node_has_flag(node, SYMBOL_PLT_STUB))
			count_entries(graph, node);
	}
	return graph;
}

void call_graph_free(struct call_graph *graph)
{
	nodes_done(&graph->nodes);
	g_array_unref(graph->calls);
	g_array_unref(graph->links);
	g_free(graph->by_callee);
	g_free(graph->by_caller);
	estimator_free(graph->estimator);
	g_free(graph);
}

bool node_entry_rate(const struct call_graph *graph, const struct node *node, double *rate)
{
	const uint64_t *totals = graph->profile->totals;
	double seconds = (double)totals[TOTAL_WALL_NS] / NS_PER_SECOND;

	if (node->entries.quality <= QUALITY_SHARE)
		return false;
	/*
	 * Wall time is not kept for each module. So a module that only some captures had gets the
	 * share of it that it has of the CPU time.
	 */
	if (node->module->captures < totals[TOTAL_CAPTURES])
		seconds *= ratio(node->module->cpu_ns, totals[TOTAL_CPU_NS]);
	*rate = ratio(figure_number(&node->entries), seconds);
	return seconds > 0;
}
