#include "collect/plan/edge_counts.h"

#include "collect/plan/edges.h"

/*
 * At a checkpoint, each thread that is inside a function can put its counts out by one. This many
 * are allowed for.
 */
#define THREADS_IN_FLIGHT 16

struct counter {
	const struct solution *solution;
	struct network *network;
	int64_t *surplus;
	uint64_t later_hits;
	const char *failure;
};

static location_t locate(const struct counter *counter, uint64_t address)
{
	return location_make(counter->solution->module, address);
}

static bool leads_inside(const struct counter *counter, location_t destination)
{
	pointers_for_each(const struct cfg, cfg, counter->network->graphs) {
		uint64_t address = location_address(destination);

		if (locate(counter, address) == destination &&
		    function_covers(cfg->function, address))
			return cfg->function->is_cold_part || address != cfg->function->address;
	}
	return false;
}

/* The arc by which a hit left its segment, or NULL if the graph lacks it. */
static struct arc *way_out(const struct counter *counter, const struct segment *segment,
			   uint64_t destination)
{
	struct arc *arcs = segment_arcs(counter->network, segment);

	for (uint32_t i = 1; i < segment->arc_count; i++) {
		if (segment->last->transfer == TRANSFER_CONDITIONAL
			    ? arcs[i].is_taken == destination
		    : arcs[i].target ? locate(counter, arcs[i].target) == destination
				     : !leads_inside(counter, destination))
			return &arcs[i];
	}
	return NULL;
}

static void add_ways_out(struct counter *counter, const struct segment *segment,
			 const struct table *table, uint32_t site, int sign)
{
	size_t count;
	const struct tally *tallies = site_tallies(table, site, &count);

	for (size_t i = 0; i < count; i++) {
		struct arc *arc = way_out(counter, segment, tallies[i].destination);

		if (arc)
			arc->count += sign * (int64_t)tallies[i].count;
		else
			counter->failure = "an indirect jump went where no known edge leads";
	}
}

/*
 * Adds the threads' first and last hits as flow that appears or vanishes. They can be at any probe
 * of a segment, not only at the one that measures it.
 */
static void add_loose_ends(struct counter *counter, const struct segment *segment,
			   const struct instruction *measuring)
{
	const struct plan_results *results = counter->solution->results;
	const struct arc *through = segment_arcs(counter->network, segment);

	for (const struct instruction *place = segment->first; place <= measuring; place++) {
		uint32_t site = plan_site_number(counter->solution->plan, place->address);
		size_t count;

		if (site == NO_SITE)
			continue;

		const struct tally *endings = site_tallies(results->endings, site, &count);
		counter->surplus[through->from] += results->sites[site].starts;
		for (size_t i = 0; i < count; i++)
			counter->surplus[place == measuring ? through->to : through->from] -=
				endings[i].count;
	}
}

static void measure(struct counter *counter, const struct segment *segment)
{
	const struct plan_results *results = counter->solution->results;
	struct arc *arcs = segment_arcs(counter->network, segment);
	uint32_t measured;
	const struct instruction *place =
		segment_probe(counter->solution->plan, segment, &measured);

	if (!place)
		return;

	uint32_t site = plan_site_number(counter->solution->plan, place->address);
	const struct site_result *result = &results->sites[site];
	if (!result->was_placed)
		counter->failure = "the kernel refused a probe on one of its edges";
	for (uint32_t i = 0; i < measured; i++)
		arcs[i].is_measured = true;
	arcs->count = result->hits;
	counter->later_hits += result->later_hits;
	add_loose_ends(counter, segment, place);
	if (measured == 1)
		return;
	if (place->transfer == TRANSFER_CONDITIONAL) {
		for (uint32_t i = 1; i < measured; i++)
			arcs[i].count =
				arcs[i].is_taken ? result->taken : result->hits - result->taken;
	} else {
		add_ways_out(counter, segment, results->tallies, site, 1);
	}
	add_ways_out(counter, segment, results->endings, site, -1);
}

static void add_call(const struct counter *counter, const struct instruction *call,
		     location_t target, enum branch_kind kind, uint64_t count)
{
	if (count)
		table_add(&counter->solution->plan->other_calls,
			  &(struct counted_call){locate(counter, call->address), target, kind,
						 count});
}

static void add_indirect_calls(const struct counter *counter, const struct segment *segment,
			       enum branch_kind kind)
{
	const struct plan *plan = counter->solution->plan;
	uint32_t measured;
	const struct instruction *place = segment_probe(plan, segment, &measured);
	uint32_t site = place ? plan_site_number(plan, place->address) : NO_SITE;
	size_t count;

	if (!place || !(g_array_index(plan->sites, struct probe_site, site).flags & SITE_OPERAND)) {
		add_call(counter, segment->last, LOCATION_UNKNOWN, kind,
			 segment_arcs(counter->network, segment)->count);
		return;
	}

	const struct tally *tallies =
		site_tallies(counter->solution->results->tallies, site, &count);
	for (size_t i = 0; i < count; i++)
		add_call(counter, segment->last, tallies[i].destination, kind, tallies[i].count);
}

static void add_calls(const struct counter *counter, const struct segment *segment)
{
	const struct instruction *last = segment->last;
	const struct arc *arcs = segment_arcs(counter->network, segment);

	if (last->transfer == TRANSFER_CALL)
		add_call(counter, last, locate(counter, last->target), BRANCH_CALL, arcs->count);
	else if (last->transfer == TRANSFER_INDIRECT_CALL)
		add_indirect_calls(counter, segment, BRANCH_INDIRECT_CALL);
	else if (last->transfer == TRANSFER_INDIRECT_JUMP && !arcs[1].is_edge)
		add_indirect_calls(counter, segment, BRANCH_INDIRECT_JUMP);
	for (uint32_t i = 1; instruction_is_direct_jump(last) && i < segment->arc_count; i++) {
		if (arcs[i].is_taken && arcs[i].to == OUTSIDE)
			add_call(counter, last, locate(counter, last->target),
				 last->transfer == TRANSFER_JUMP ? BRANCH_JUMP : BRANCH_CONDITIONAL,
				 arcs[i].count);
	}
}

GArray *counted_runs(const struct network *network, uint32_t module)
{
	GArray *runs = array_new(struct counted_run);
	uint64_t count = 0;

	array_for_each(const struct segment, segment, network->segments) {
		const struct counted_run run = {location_make(module, segment->first->address),
						location_make(module, segment->last->address),
						segment_arcs(network, segment)->count};

		if (run.count && (segment->starts_block || run.count != count))
			g_array_append_val(runs, run);
		else if (run.count)
			g_array_index(runs, struct counted_run, runs->len - 1).last = run.last;
		count = run.count;
	}
	return runs;
}

static void add_rows(const struct counter *counter)
{
	struct profile *profile = counter->solution->profile;
	g_autoptr(GArray) runs = counted_runs(counter->network, counter->solution->module);

	array_for_each(const struct counted_run, run, runs)
		table_add(&profile->counted_runs, run);
	array_for_each(const struct segment, segment, counter->network->segments) {
		const struct arc *arcs = segment_arcs(counter->network, segment);

		for (uint32_t i = 1; i < segment->arc_count; i++) {
			if (arcs[i].is_edge && arcs[i].count)
				table_add(&profile->counted_edges,
					  &(struct counted_edge){
						  locate(counter, segment->last->address),
						  locate(counter, arcs[i].target), arcs[i].count});
		}
		add_calls(counter, segment);
	}
}

/* Most functions never run, and this spares decoding them again. */
static bool is_untouched(const struct solution *solution, const struct planned_function *planned)
{
	pointers_for_each(const struct function, part, planned->parts) {
		if (g_hash_table_contains(solution->touched, part))
			return false;
	}
	return true;
}

struct network *planned_network(const struct plan *plan, const struct planned_function *planned)
{
	GPtrArray *graphs = g_ptr_array_new_with_free_func((GDestroyNotify)cfg_free);

	pointers_for_each(const struct function, part, planned->parts)
		g_ptr_array_add(graphs, cfg_build(plan->binary, part));
	return network_new(plan->binary, graphs);
}

const char *count_arcs(const struct solution *solution, struct network *network)
{
	g_autofree int64_t *surplus = g_new0(int64_t, network_nodes(network));
	struct counter counter = {.solution = solution, .network = network, .surplus = surplus};

	array_for_each(struct arc, arc, network->arcs)
		arc->count = 0;
	array_for_each(const struct segment, segment, network->segments)
		measure(&counter, segment);
	if (counter.failure || (!counter.later_hits && network_solve(network, surplus, 0)))
		return counter.failure;
	/*
	 * A later hit counts twice, as it is missing from the arc through its segment and from an
	 * arc out.
	 */
	if (solution->results->is_in_flight &&
	    network_solve(network, surplus, 2 * counter.later_hits + THREADS_IN_FLIGHT))
		return NULL;
	return "its counts do not add up, as when a signal handler does not return";
}

bool solve_edges(const struct solution *solution, struct planned_function *planned)
{
	if (is_untouched(solution, planned))
		return true;

	owned(network) network = planned_network(solution->plan, planned);
	planned->solved_note = count_arcs(solution, network);
	if (!planned->solved_note)
		add_rows(&(struct counter){.solution = solution, .network = network});
	return !planned->solved_note;
}
