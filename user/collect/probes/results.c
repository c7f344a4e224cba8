/* What the probes of one file have counted, on its way into the profile. */
#include "collect/member.h"
#include "collect/probes/set.h"

static location_t locate(struct probe_set *set, uint64_t space, uint64_t address)
{
	struct window *window = set->recording->window;
	const struct member *member = capture_member(set->recording->capture, space);

	if (address & ADDRESS_IN_FILE)
		return location_make(window_module(window, set->image), address & ~ADDRESS_IN_FILE);
	return window_locate(window, member_find(member, space, address), address);
}

static void add_tally(const struct count_slot *slot, void *data)
{
	struct probe_set *set = data;
	const struct count_key *key = &slot->key;
	uint64_t site = key->detail & ~DETAIL_ENDING;
	unsigned flags = set->probes[site].site.flags;
	struct tally tally = {.site = site, .destination = key->to, .count = slot->count};

	if (flags & SITE_RETURN_ADDRESS)
		tally.return_address = locate(set, key->space, key->from);
	if (flags & SITE_OPERAND)
		tally.destination = locate(set, key->space, key->to);
	table_add(key->detail & DETAIL_ENDING ? &set->endings : &set->tallies, &tally);
}

void probe_set_drain(struct probe_set *set)
{
	uint64_t *losses = set->recording->window->profile->losses;

	losses[LOSS_CALL_MAP_FULL] += drain_run(&set->drain, add_tally, set);
	losses[LOSS_UNREADABLE_STACK] += probe_set_take_unreadable(set);
}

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

void probe_set_clear_tallies(struct probe_set *set)
{
	struct table *tables[] = {&set->tallies, &set->endings};

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		table_done(tables[i]);
		table_init(tables[i], sizeof(struct tally),
			   offsetof(struct tally, count) / sizeof(uint64_t));
	}
}

void probe_set_take(struct probe_set *set)
{
	struct window *window = set->recording->window;
	uint64_t *totals = window->profile->totals;
	uint32_t module = window_module(window, set->image);
	bool is_exact = set->recording->capture->options.exact != EXACT_NOTHING;
	g_autofree struct site_result *sites = g_new0(struct site_result, set->states->len + 1);
	const struct plan_results results = {
		.sites = sites,
		.tallies = &set->tallies,
		.endings = &set->endings,
		.binary_of = window_binary,
		.data = window,
	};

	set->has_gap |= !is_exact || window->profile->losses[LOSS_MISSED_PROCESS] > 0;
	table_sort(&set->tallies);
	table_sort(&set->endings);
	table_for_each(const struct tally, tally, &set->tallies)
		sites[tally->site].hits += tally->count;
	for (uint32_t site = 0; site < set->states->len; site++) {
		sites[site] = take_site(set, site, sites[site].hits);
		totals[TOTAL_PROBES] += sites[site].was_placed;
	}
	if (module)
		plan_solve(set->plan, &results, window->profile, module);
	if (module && is_exact)
		add_notes(set, module);

	uint64_t hits = probe_set_hits(set), cost_ns = probe_set_cost_ns(set);
	totals[TOTAL_PROBE_HITS] += hits - set->reported_hits;
	totals[TOTAL_PROBE_COST_NS] += cost_ns - set->reported_cost_ns;
	set->reported_hits = hits;
	set->reported_cost_ns = cost_ns;
	set->has_gap = false;
	probe_set_clear_tallies(set);
}
