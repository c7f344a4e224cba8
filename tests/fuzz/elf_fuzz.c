/* Symbols, unwind tables, jump tables and graphs, up to a plan of probes that must be safe. */
#include "binary/code_marks.h"
#include "binary/instruction.h"
#include "collect/plan/plan.h"
#include "fuzz.h"

static struct binary *no_binary(uint32_t module G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
	return NULL;
}

static void solve_with_any_counts(struct plan *plan)
{
	g_autofree struct site_result *sites =
		g_new0(struct site_result, plan_sites(plan)->len + 1);
	owned(profile) profile = profile_new();
	struct table none;

	for (uint32_t i = 0; i < plan_sites(plan)->len; i++)
		sites[i] = (struct site_result){.hits = 1, .taken = i % 2, .was_placed = true};
	table_init(&none, sizeof(struct tally), 3);
	plan_solve(plan, &(struct plan_results){sites, &none, &none, no_binary, NULL, false},
		   profile, 1);
	plan_add_other_calls(plan, profile);
	table_done(&none);
}

static void make_plan(struct binary *binary, enum plan_depth depth)
{
	owned(plan) plan = plan_new(binary, depth);
	struct instruction instruction;

	array_for_each(const struct function, function, binary_functions(binary)) {
		if (!function->is_cold_part && !function->is_plt_stub)
			plan_add(plan, function);
	}
	if (depth != PLAN_ENTRIES)
		plan_complete(plan);
	array_for_each(const struct probe_site, site, plan_sites(plan)) {
		g_assert(instruction_decode(binary, site->address, &instruction));
		g_assert(instruction.probe_cost != PROBE_NEVER);
	}
	solve_with_any_counts(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	owned(binary) binary = binary_of_bytes(data, size);
	uint64_t end = 0;

	if (!binary)
		return 0;
	binary_id(binary);
	array_for_each(const struct function, function, binary_functions(binary)) {
		g_assert(function->address >= end && function->size > 0);
		end = function->address + function->size;
		for (uint64_t at = function->address; at < MIN(end, function->address + 64); at++) {
			g_free(instruction_text(binary, binary_skip_veneers(binary, at)));
			instruction_shape(binary, at);
		}
	}
	make_plan(binary, PLAN_ENTRIES);
	make_plan(binary, PLAN_EDGES);
	return 0;
}
