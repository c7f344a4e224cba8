#include "collect/probes/results.h"

#include "binary/references.h"

static struct site_result take_site(struct probe_set *set, uint32_t site, uint64_t tallied)
{
	const struct recording *recording = set->recording;
	struct site_state *state = probe_set_state(set, site);
	const struct probe *probe = &set->probes[site];
	struct site_result result = {
		/* A hit that was under way as the last window closed is tallied in this one. */
		.hits = MAX(saturating_subtract(probe->hits, state->reported_hits), tallied),
		.taken = probe->taken - state->reported_taken,
		.starts = probe->starts - state->reported_starts,
		.probed_ns = state->probed_ns,
		.was_placed = state->was_placed && !state->was_refused && !set->note,
	};

	if (state->shard)
		result.probed_ns +=
			recording->cpu_ns - MAX(state->planted_at, recording->window->cpu_at_start);
	result.is_whole = result.was_placed && !set->has_gap;
	if (result.is_whole)
		result.probed_ns = recording->cpu_ns - recording->window->cpu_at_start;
	state->reported_hits += result.hits;
	state->reported_taken += result.taken;
	state->reported_starts += result.starts;
	state->probed_ns = 0;
	state->was_placed = state->shard;
	return result;
}

static void add_notes(const struct probe_set *set, uint32_t module)
{
	pointers_for_each(const struct function, function, set->functions) {
		const char *note = set->note ?: plan_note(set->plan, function);

		if (note)
			window_add_note(set->recording->window,
					location_make(module, function->address), note);
	}
}

static void solve_contexts(struct probe_set *set, const struct plan_results *results,
			   uint32_t module)
{
	struct binary *binary = set->image->binary;
	struct table tallies;

	context_tallies_init(&tallies);
	table_for_each(struct context_tally, tally, &set->tallies.in_context) {
		const struct function *part =
			binary_function_at(binary, set->probes[tally->site].site.address);

		tally->function = binary_whole_function(binary, part)->address;
		tally->context = exact_contexts_id(set->options.contexts, tally->context);
		if (tally->context)
			table_add(&tallies, tally);
	}
	table_sort(&tallies);
	plan_solve_contexts(set->plan, results, &tallies, set->recording->window->profile, module);
	table_done(&tallies);
}

void probe_set_take(struct probe_set *set)
{
	struct window *window = set->recording->window;
	uint64_t *totals = window->profile->totals;
	uint32_t module = window_module(window, set->image);
	bool is_exact = set->options.depth != PLAN_ENTRIES;
	g_autofree struct site_result *sites = g_new0(struct site_result, set->states->len + 1);
	const struct plan_results results = {
		.sites = sites,
		.tallies = &set->tallies.hits,
		.endings = &set->tallies.endings,
		.binary_of = window_binary,
		.data = window,
	};

	set->has_gap |= !is_exact || window->profile->losses[LOSS_MISSED_PROCESS] > 0;
	table_sort(&set->tallies.hits);
	table_sort(&set->tallies.endings);
	table_for_each(const struct tally, tally, &set->tallies.hits)
		sites[tally->site].hits += tally->count;
	for (uint32_t site = 0; site < set->states->len; site++) {
		sites[site] = take_site(set, site, sites[site].hits);
		totals[TOTAL_PROBES] += sites[site].was_placed;
	}
	if (module)
		plan_solve(set->plan, &results, window->profile, module);
	if (module && set->tallies.in_context.rows->len > 0)
		solve_contexts(set, &results, module);
	if (module && is_exact)
		add_notes(set, module);

	uint64_t hits = probe_set_hits(set), cost_ns = probe_set_cost_ns(set);
	totals[TOTAL_PROBE_HITS] += hits - set->reported_hits;
	totals[TOTAL_PROBE_COST_NS] += cost_ns - set->reported_cost_ns;
	set->reported_hits = hits;
	set->reported_cost_ns = cost_ns;
	set->has_gap = false;
	tallies_reset(&set->tallies);
}
