#include "collect/probes/results.h"

#include "binary/references.h"

static struct site_result read_site(const struct probe_set *set, uint32_t site, uint64_t tallied)
{
	const struct recording *recording = set->recording;
	const struct site_state *state = probe_set_state(set, site);
	const volatile struct probe *probe = &set->probes[site];
	struct site_result result = {
		.taken = probe->taken - state->reported_taken,
		.starts = probe->starts - state->reported_starts,
		.probed_ns = state->probed_ns,
		.was_placed = state->was_placed && !state->was_refused && !set->note,
	};

	/* A hit that was under way as the last window closed is tallied in this one. */
	result.hits = saturating_subtract(probe->hits, state->reported_hits);
	result.hits = MAX(result.hits, tallied);
	if (state->shard)
		result.probed_ns +=
			recording->cpu_ns - MAX(state->planted_at, recording->window->cpu_at_start);
	return result;
}

/* Returns the sum of each site's tallies. */
static uint64_t *sum_tallies(struct probe_set *set)
{
	uint64_t *sums = g_new0(uint64_t, set->states->len + 1);

	table_sort(&set->tallies.hits);
	table_sort(&set->tallies.endings);
	table_for_each(const struct tally, tally, &set->tallies.hits)
		sums[tally->site] += tally->count;
	return sums;
}

static struct site_result *read_sites(const struct probe_set *set, const uint64_t *tallied)
{
	struct site_result *sites = g_new0(struct site_result, set->states->len + 1);

	for (uint32_t site = 0; site < set->states->len; site++)
		sites[site] = read_site(set, site, tallied[site]);
	return sites;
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
	table_for_each(const struct context_tally, raw, &set->tallies.in_context) {
		const struct function *part =
			binary_function_at(binary, set->probes[raw->site].site.address);
		struct context_tally tally = *raw;

		tally.function = binary_parent_function(binary, part)->address;
		tally.context = exact_contexts_id(set->options.contexts, raw->context);
		if (tally.context)
			table_add(&tallies, &tally);
	}
	table_sort(&tallies);
	plan_solve_contexts(set->plan, results, &tallies, set->recording->window->profile, module);
	table_done(&tallies);
}

static bool is_exact(const struct probe_set *set)
{
	return set->options.depth != PLAN_ENTRIES;
}

static void add_rows(struct probe_set *set, const struct site_result *sites, bool is_in_flight)
{
	struct window *window = set->recording->window;
	uint32_t module = window_module(window, set->image);
	const struct plan_results results = {
		.sites = sites,
		.tallies = &set->tallies.hits,
		.endings = &set->tallies.endings,
		.binary_of = window_binary,
		.data = window,
		.is_in_flight = is_in_flight,
	};

	for (uint32_t site = 0; site < set->states->len; site++)
		window->profile->totals[TOTAL_PROBES] += sites[site].was_placed;
	/* Under a budget probes are meant to come and go, so a gap is no loss. */
	window->profile->losses[LOSS_PROBE_GAP] +=
		set->note || set->is_abandoned || (is_exact(set) && set->has_gap);
	if (!module)
		return;
	plan_solve(set->plan, &results, window->profile, module);
	if (set->tallies.in_context.rows->len > 0)
		solve_contexts(set, &results, module);
	if (is_exact(set))
		add_notes(set, module);
}

static void add_costs(const struct probe_set *set, uint64_t hits, uint64_t cost_ns)
{
	uint64_t *totals = set->recording->window->profile->totals;

	totals[TOTAL_PROBE_HITS] += hits - set->reported_hits;
	totals[TOTAL_PROBE_COST_NS] += cost_ns - set->reported_cost_ns;
}

void probe_set_peek(struct probe_set *set)
{
	g_autofree uint64_t *tallied = sum_tallies(set);
	g_autofree struct site_result *sites = read_sites(set, tallied);

	/*
	 * The tallies date from the drain, and each site was read at some later moment. A second
	 * reading shows how far they can be apart.
	 */
	for (uint32_t site = 0; site < set->states->len; site++) {
		uint64_t latest = read_site(set, site, tallied[site]).hits;

		sites[site].hits = tallied[site] ?: sites[site].hits;
		sites[site].taken = MIN(sites[site].taken, sites[site].hits);
		sites[site].later_hits = latest - sites[site].hits;
	}
	add_rows(set, sites, true);
	add_costs(set, probe_set_hits(set), probe_set_cost_ns(set));
}

static void start_afresh(struct site_state *state, const struct site_result *result)
{
	state->reported_hits += result->hits;
	state->reported_taken += result->taken;
	state->reported_starts += result->starts;
	state->probed_ns = 0;
	state->was_placed = state->shard;
}

void probe_set_take(struct probe_set *set)
{
	const struct recording *recording = set->recording;
	g_autofree uint64_t *tallied = sum_tallies(set);
	g_autofree struct site_result *sites = read_sites(set, tallied);
	uint64_t hits = probe_set_hits(set), cost_ns = probe_set_cost_ns(set);

	set->has_gap |= !is_exact(set) || recording->window->profile->losses[LOSS_MISSED_PROCESS];
	for (uint32_t site = 0; site < set->states->len; site++) {
		sites[site].covers_window = sites[site].was_placed && !set->has_gap;
		if (sites[site].covers_window)
			sites[site].probed_ns = recording->cpu_ns - recording->window->cpu_at_start;
		start_afresh(probe_set_state(set, site), &sites[site]);
	}
	add_rows(set, sites, false);
	add_costs(set, hits, cost_ns);
	set->reported_hits = hits;
	set->reported_cost_ns = cost_ns;
	set->has_gap = false;
	tallies_reset(&set->tallies);
}
