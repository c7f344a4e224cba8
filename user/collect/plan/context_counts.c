/*
 * Flow is conserved within each calling context of a function, so each context is solved in the
 * same way as the function's totals.
 */
#include "collect/plan/edge_counts.h"
#include "collect/plan/edges.h"
#include "collect/plan/plan.h"

struct splitter {
	struct solution solution; /* Its results are those of one context at a time. */
	struct site_result *sites;
	const struct site_result *totals;
};

/* With hits missing, a context could still balance, but at wrong counts. */
static bool has_every_hit(const struct splitter *splitter, const struct network *network,
			  const struct context_tally *first, const struct context_tally *end)
{
	uint64_t missing = 0;

	pointers_for_each(const struct cfg, cfg, network->graphs) {
		array_for_each(const struct instruction, instruction, cfg->instructions) {
			uint32_t site =
				plan_site_number(splitter->solution.plan, instruction->address);

			missing += site == NO_SITE ? 0 : splitter->totals[site].hits;
		}
	}
	for (const struct context_tally *tally = first; tally < end; tally++)
		missing -= tally->hits;
	return missing == 0;
}

static void add_tally(struct table *table, const struct context_tally *tally, uint64_t count)
{
	if (count)
		table_add(table, &(struct tally){.site = tally->site,
						 .destination = tally->destination,
						 .count = count});
}

static void solve_context(struct splitter *splitter, struct network *network,
			  const struct context_tally *first, const struct context_tally *end)
{
	struct solution *solution = &splitter->solution;
	struct table tallies, endings;

	tallies_init(&tallies);
	tallies_init(&endings);
	for (const struct context_tally *tally = first; tally < end; tally++) {
		struct site_result *site = &splitter->sites[tally->site];

		site->hits += tally->hits;
		site->taken += tally->destination ? tally->hits : 0;
		site->starts += tally->starts;
		add_tally(&tallies, tally, tally->hits);
		add_tally(&endings, tally, tally->endings);
	}
	solution->results = &(struct plan_results){
		.sites = splitter->sites, .tallies = &tallies, .endings = &endings};

	g_autoptr(GArray) runs = count_arcs(solution, network)
					 ? array_new(struct counted_run)
					 : counted_runs(network, solution->module);
	array_for_each(const struct counted_run, run, runs)
		table_add(&solution->profile->context_runs,
			  &(struct context_run){run->start, run->last, first->context, run->count});
	for (const struct context_tally *tally = first; tally < end; tally++)
		splitter->sites[tally->site] = (struct site_result){.was_placed = true};
	solution->results = NULL;
	table_done(&tallies);
	table_done(&endings);
}

static void solve_function(struct splitter *splitter, const struct planned_function *planned,
			   const struct context_tally *first, const struct context_tally *end)
{
	owned(network) network = planned_network(splitter->solution.plan, planned);

	if (!has_every_hit(splitter, network, first, end))
		return;
	for (const struct context_tally *next = first; first < end; first = next) {
		while (next < end && next->context == first->context)
			next++;
		solve_context(splitter, network, first, next);
	}
}

void plan_solve_contexts(struct plan *plan, const struct plan_results *results,
			 const struct table *tallies, struct profile *profile, uint32_t module)
{
	g_autofree struct site_result *sites = g_new(struct site_result, plan->sites->len + 1);
	struct splitter splitter = {
		{.plan = plan, .profile = profile, .module = module}, sites, results->sites};

	for (uint32_t site = 0; site < plan->sites->len; site++)
		sites[site] = (struct site_result){.was_placed = true};
	array_for_each(const struct planned_function, planned, plan->functions) {
		uint64_t address = planned->function->address;
		size_t count;
		const struct context_tally *first =
			table_range(tallies, address, address + 1, &count);

		if (count && planned->parts && !planned->solved_note)
			solve_function(&splitter, planned, first, first + count);
	}
}
