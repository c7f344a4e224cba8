/*
 * Turns tallies into entries and calls. The return address at an entry may belong to a call of
 * another function, which then jumped here. So the entries are first given to the tail jumps that
 * were counted, and the calls get the rest.
 */
#include "collect/plan/calls.h"

#include "collect/plan/callers.h"

struct arrival {
	uint64_t function;
	location_t return_address;
	uint64_t count;
};

/* Tail jumps that left the module, and so may have come back from outside. */
struct departure {
	location_t return_address;
	uint64_t count;
};

struct solver {
	const struct solution *solution;
	struct plan *plan;
	struct counted_function *rows;
	struct table arrivals, departures;
	struct callers *callers;
	bool has_seen_all_jumps;
};

static location_t locate(const struct solver *solver, uint64_t address)
{
	return location_make(solver->solution->module, address);
}

static struct counted_function *row_of(const struct solver *solver,
				       const struct planned_function *planned)
{
	return &solver->rows[planned -
			     (struct planned_function *)(void *)solver->plan->functions->data];
}

static void add_call(const struct solver *solver, location_t site, const struct function *callee,
		     enum branch_kind kind, uint64_t count)
{
	if (count)
		table_add(
			&solver->solution->profile->counted_calls,
			&(struct counted_call){site, locate(solver, callee->address), kind, count});
}

static uint64_t take(uint64_t *available, uint64_t wanted)
{
	uint64_t taken = available ? MIN(*available, wanted) : 0;

	if (taken)
		*available -= taken;
	return taken;
}

static void take_entries(struct solver *solver, struct planned_function *planned)
{
	const struct plan_results *results = solver->solution->results;

	planned->solved_note = NULL;
	if (planned->entry_site == NO_SITE)
		return;

	const struct site_result *site = &results->sites[planned->entry_site];
	if (!site->was_placed) {
		planned->solved_note = "the kernel refused its probe, or its code had been changed";
		return;
	}

	size_t count;
	const struct tally *tallies = site_tallies(results->tallies, planned->entry_site, &count);
	uint64_t tallied = 0;
	for (size_t i = 0; i < count; i++) {
		table_add(&solver->arrivals,
			  &(struct arrival){planned->function->address, tallies[i].return_address,
					    tallies[i].count});
		tallied += tallies[i].count;
	}
	*row_of(solver, planned) = (struct counted_function){
		.function = locate(solver, planned->function->address),
		.entries = site->hits,
		.probed_ns = site->probed_ns,
		.exact_entry_captures = site->covers_window,
		.exact_caller_captures = site->covers_window && tallied == site->hits,
	};
}

static const struct probe_site *site_of(const struct solver *solver,
					const struct watched_jump *jump)
{
	return &g_array_index(solver->plan->sites, struct probe_site, jump->site);
}

/* LOCATION_UNKNOWN if the jump was not taken. */
static location_t destination_of(const struct solver *solver, const struct watched_jump *jump,
				 const struct tally *tally)
{
	if (!jump->target)
		return tally->destination;
	return site_of(solver, jump)->flags & SITE_CONDITION && !tally->destination
		       ? LOCATION_UNKNOWN
		       : locate(solver, jump->target);
}

static enum branch_kind kind_of(const struct solver *solver, const struct watched_jump *jump)
{
	if (!jump->target)
		return BRANCH_INDIRECT_JUMP;
	return site_of(solver, jump)->flags & SITE_CONDITION ? BRANCH_CONDITIONAL : BRANCH_JUMP;
}

static void take_jump_tally(struct solver *solver, const struct watched_jump *jump,
			    const struct tally *tally)
{
	location_t destination = destination_of(solver, jump, tally);
	bool is_inside = location_module(destination) == solver->solution->module;
	uint64_t address = location_address(destination), count = 0;
	const struct function *reached =
		is_inside ? binary_function_at(solver->plan->binary, address) : NULL;
	const struct planned_function *callee =
		reached ? plan_function_at(solver->plan, address)
				  ?: plan_function_behind(solver->plan, reached)
			: NULL;

	if (callee) {
		const struct arrival key = {callee->function->address, tally->return_address, 0};

		count = take(table_values(&solver->arrivals, &key), tally->count);
		if (callee->function != jump->loop)
			add_call(solver, locate(solver, jump->address), callee->function,
				 kind_of(solver, jump), count);
	}
	if (reached ? reached->is_plt_stub : !jump->target)
		table_add(&solver->departures,
			  &(struct departure){tally->return_address, tally->count - count});
}

static uint64_t count_arriving(const struct solver *solver, const struct table *table,
			       const struct watched_jump *jump)
{
	size_t count;
	const struct tally *tallies = site_tallies(table, jump->site, &count);
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++) {
		if (destination_of(solver, jump, &tallies[i]) ==
		    locate(solver, jump->loop->address))
			sum += tallies[i].count;
	}
	return sum;
}

static void take_jump(struct solver *solver, const struct watched_jump *jump)
{
	const struct plan_results *results = solver->solution->results;
	const struct site_result *site = &results->sites[jump->site];
	struct planned_function *looping =
		jump->loop ? plan_function_at(solver->plan, jump->loop->address) : NULL;
	size_t count;
	const struct tally *tallies = site_tallies(results->tallies, jump->site, &count);
	uint64_t tallied = 0;

	for (size_t i = 0; i < count; i++) {
		take_jump_tally(solver, jump, &tallies[i]);
		tallied += tallies[i].count;
	}

	bool is_complete = site->was_placed && tallied == site->hits;
	solver->has_seen_all_jumps &= is_complete;
	if (!looping)
		return;

	struct counted_function *row = row_of(solver, looping);
	take(&row->entries, saturating_subtract(count_arriving(solver, results->tallies, jump),
						count_arriving(solver, results->endings, jump)));
	if (!is_complete) {
		row->function = LOCATION_UNKNOWN;
		looping->solved_note = "a loop back to its start could not be counted";
	}
}

/* A thread that is first seen at the top of a loop may have entered long before. */
static void drop_doubtful_entries(struct solver *solver)
{
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

	array_for_each(const struct watched_jump, jump, solver->plan->jumps) {
		struct planned_function *planned =
			jump->loop ? plan_function_at(solver->plan, jump->loop->address) : NULL;

		if (planned && planned->entry_site != NO_SITE && g_hash_table_add(done, planned))
			take(&row_of(solver, planned)->entries,
			     solver->solution->results->sites[planned->entry_site].starts);
	}
}

static void add_external_call(const struct solver *solver, const struct planned_function *callee,
			      location_t site, enum branch_kind kind, uint64_t count)
{
	row_of(solver, callee)->external_entries += count;
	add_call(solver, site, callee->function, kind, count);
}

/* Whether the call goes to the function with no jump in between but a PLT stub's. */
static bool leads_to(const struct solver *solver, const struct instruction *call,
		     const struct planned_function *callee, const struct function *named)
{
	return call->target == callee->function->address ||
	       plan_function_behind(solver->plan, named) == callee ||
	       (named && named->is_plt_stub && g_str_has_prefix(named->name, IFUNC_STUB_PREFIX));
}

static void take_arrival(struct solver *solver, const struct arrival *arrival, uint64_t count)
{
	const struct planned_function *callee = plan_function_at(solver->plan, arrival->function);
	struct counted_function *row = row_of(solver, callee);
	uint32_t module = location_module(arrival->return_address);
	const struct instruction *call = callers_find(solver->callers, arrival->return_address);
	location_t site = location_make(module, call ? call->address : 0);
	enum branch_kind kind = !call	       ? BRANCH_UNKNOWN
				: call->target ? BRANCH_CALL
					       : BRANCH_INDIRECT_CALL;

	if (module != solver->solution->module || !call || !call->target)
		row->exact_caller_captures &= solver->has_seen_all_jumps;
	if (module != solver->solution->module || !call) {
		add_external_call(solver, callee,
				  module == solver->solution->module ? LOCATION_UNKNOWN : site,
				  kind, count);
		return;
	}

	const struct function *named = binary_function_at(solver->plan->binary, call->target);
	if (!call->target || leads_to(solver, call, callee, named)) {
		add_call(solver, site, callee->function, kind, count);
		return;
	}

	uint64_t returned =
		named && named->is_plt_stub
			? count
			: take(table_values(&solver->departures, &arrival->return_address), count);
	add_external_call(solver, callee, LOCATION_UNKNOWN, BRANCH_UNKNOWN, returned);
	add_call(solver, locate(solver, 0), callee->function, BRANCH_UNKNOWN, count - returned);
	row->exact_caller_captures &= count == returned;
}

void solve_calls(const struct solution *solution, struct counted_function *rows)
{
	struct plan *plan = solution->plan;
	owned(callers) callers = callers_new(solution->results);
	struct solver solver = {
		.solution = solution,
		.plan = plan,
		.rows = rows,
		.callers = callers,
		.has_seen_all_jumps = plan->has_all_functions && !plan->misses_jumps,
	};
	g_autofree uint64_t *unexplained = g_new(uint64_t, plan->functions->len);

	table_init(&solver.arrivals, sizeof(struct arrival), 2);
	table_init(&solver.departures, sizeof(struct departure), 1);
	array_for_each(struct planned_function, planned, plan->functions)
		take_entries(&solver, planned);
	array_for_each(const struct watched_jump, jump, plan->jumps)
		take_jump(&solver, jump);
	drop_doubtful_entries(&solver);
	for (unsigned i = 0; i < plan->functions->len; i++)
		unexplained[i] = rows[i].function ? rows[i].entries : 0;
	table_for_each(const struct arrival, arrival, &solver.arrivals) {
		size_t index = row_of(&solver, plan_function_at(plan, arrival->function)) - rows;
		uint64_t count = take(&unexplained[index], arrival->count);

		if (count)
			take_arrival(&solver, arrival, count);
	}
	table_done(&solver.departures);
	table_done(&solver.arrivals);
}
