#include "collect/plan/plan.h"

#include "binary/probe_limits.h"
#include "binary/references.h"
#include "collect/plan/calls.h"
#include "collect/plan/edge_counts.h"
#include "collect/plan/edges.h"
#include "collect/plan/entries.h"

static void planned_function_clear(void *planned)
{
	g_clear_pointer(&((struct planned_function *)planned)->parts, g_ptr_array_unref);
}

struct plan *plan_new(struct binary *binary, enum plan_depth depth)
{
	struct plan *plan = g_new(struct plan, 1);

	*plan = (struct plan){
		.binary = binary,
		.depth = depth,
		.sites = array_new(struct probe_site),
		.sites_by_address = g_hash_table_new(NULL, NULL),
		.functions = array_new(struct planned_function),
		.functions_by_address = g_hash_table_new(NULL, NULL),
		.jumps = array_new(struct watched_jump),
		.owned_parts = g_hash_table_new(NULL, NULL),
	};
	g_array_set_clear_func(plan->functions, planned_function_clear);
	table_init(&plan->other_calls, sizeof(struct counted_call), 3);
	/*
	 * Scanning the references finds more cold parts, which must be known before functions are
	 * chosen.
	 */
	if (depth != PLAN_ENTRIES)
		binary_references(binary);
	return plan;
}

void plan_free(struct plan *plan)
{
	g_array_unref(plan->sites);
	g_hash_table_unref(plan->sites_by_address);
	g_array_unref(plan->functions);
	g_hash_table_unref(plan->functions_by_address);
	g_array_unref(plan->jumps);
	g_hash_table_unref(plan->owned_parts);
	table_done(&plan->other_calls);
	g_free(plan);
}

GArray *plan_sites(const struct plan *plan)
{
	return plan->sites;
}

uint32_t plan_add(struct plan *plan, const struct function *function)
{
	g_array_append_val(plan->functions, ((struct planned_function){.function = function,
								       .entry_site = NO_SITE}));
	g_hash_table_insert(plan->functions_by_address, (void *)function->address,
			    GUINT_TO_POINTER(plan->functions->len));

	struct planned_function *planned = plan_function_at(plan, function->address);
	if (plan->depth == PLAN_ENTRIES)
		plan_entry_alone(plan, planned);
	return planned->entry_site;
}

static bool has_all_functions(const struct plan *plan)
{
	array_for_each(const struct function, function, binary_functions(plan->binary)) {
		if (!function->is_cold_part && !function->is_plt_stub &&
		    !plan_function_at(plan, function->address))
			return false;
	}
	return true;
}

/* Returns the functions that jump to a planned one, whether or not they are planned themselves. */
static GHashTable *find_tail_callers(struct plan *plan)
{
	GHashTable *callers = g_hash_table_new(NULL, NULL);

	array_for_each(const struct reference, reference, binary_references(plan->binary)->code) {
		if (reference->kind == REFERENCE_JUMP &&
		    (plan_function_at(plan, reference->to) ||
		     plan_function_behind(plan, binary_function_at(plan->binary, reference->to))))
			g_hash_table_add(callers,
					 (void *)binary_function_at(plan->binary, reference->from));
	}
	return callers;
}

void plan_complete(struct plan *plan)
{
	g_autoptr(GHashTable) tail_callers = find_tail_callers(plan);

	plan->has_all_functions = has_all_functions(plan);
	array_for_each(const struct function, function, binary_functions(plan->binary)) {
		struct planned_function *planned = plan_function_at(plan, function->address);
		bool watches_all = planned || plan->has_all_functions;

		if (function->is_plt_stub ||
		    (!watches_all && !g_hash_table_contains(tail_callers, function)))
			continue;

		owned(cfg) cfg = cfg_build_for_probes(plan->binary, function);
		if (planned)
			plan_entry_and_jumps(plan, planned, cfg);
		plan_tail_jumps(plan, cfg, !watches_all);
	}
	array_for_each(const struct watched_jump, jump, plan->jumps) {
		const struct planned_function *looping =
			jump->loop ? plan_function_at(plan, jump->loop->address) : NULL;

		if (looping && looping->entry_site != NO_SITE)
			g_array_index(plan->sites, struct probe_site, looping->entry_site).flags |=
				SITE_LOOP_HEAD;
	}
	array_for_each(struct planned_function, planned, plan->functions) {
		if (plan->depth == PLAN_EDGES && planned->entry_site != NO_SITE)
			plan_edges(plan, planned);
	}
}

static GHashTable *find_touched(const struct plan *plan, const struct plan_results *results)
{
	GHashTable *touched = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 0; i < plan->sites->len; i++) {
		uint64_t address = g_array_index(plan->sites, struct probe_site, i).address;

		if (results->sites[i].hits || !results->sites[i].was_placed)
			g_hash_table_add(touched,
					 (void *)binary_function_at(plan->binary, address));
	}
	return touched;
}

void plan_solve(struct plan *plan, const struct plan_results *results, struct profile *profile,
		uint32_t module)
{
	g_autoptr(GHashTable) touched = find_touched(plan, results);
	const struct solution solution = {plan, results, profile, module, touched};
	g_autofree struct counted_function *rows =
		g_new0(struct counted_function, plan->functions->len);

	solve_calls(&solution, rows);
	for (unsigned i = 0; i < plan->functions->len; i++) {
		struct planned_function *planned =
			&g_array_index(plan->functions, struct planned_function, i);

		if (!rows[i].function)
			continue;
		if (planned->parts && solve_edges(&solution, planned))
			rows[i].exact_edge_captures = rows[i].exact_entry_captures;
		table_add(&profile->counted_functions, &rows[i]);
	}
}

static uint64_t count_seen(const struct table *seen, const struct counted_call *call)
{
	size_t count;
	const struct counted_call *rows = table_range(seen, call->site, call->site + 1, &count);
	uint64_t sum = 0;

	/* A direct call can be seen under another target, behind a PLT stub. */
	for (size_t i = 0; i < count; i++) {
		if (call->target == LOCATION_UNKNOWN || call->target == rows[i].target ||
		    (call->kind != BRANCH_INDIRECT_CALL && call->kind != BRANCH_INDIRECT_JUMP))
			sum += rows[i].count;
	}
	return sum;
}

void plan_add_other_calls(struct plan *plan, struct profile *profile)
{
	table_sort(&profile->counted_calls);
	table_for_each(struct counted_call, call, &plan->other_calls)
		call->count =
			saturating_subtract(call->count, count_seen(&profile->counted_calls, call));
	table_for_each(const struct counted_call, call, &plan->other_calls) {
		if (call->count)
			table_add(&profile->counted_calls, call);
	}
	table_done(&plan->other_calls);
	table_init(&plan->other_calls, sizeof(struct counted_call), 3);
}

uint32_t plan_entry_site(const struct plan *plan, const struct function *function)
{
	const struct planned_function *planned = plan_function_at(plan, function->address);

	return planned ? planned->entry_site : NO_SITE;
}

const char *plan_note(const struct plan *plan, const struct function *function)
{
	const struct planned_function *planned = plan_function_at(plan, function->address);

	return planned ? planned->note ?: planned->solved_note : NULL;
}
