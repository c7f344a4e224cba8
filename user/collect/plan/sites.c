#include "collect/plan/sites.h"

#include "binary/effects.h"

uint32_t plan_site_number(const struct plan *plan, uint64_t address)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(plan->sites_by_address, (void *)address)) - 1;
}

struct probe_site *plan_site(struct plan *plan, const struct instruction *instruction,
			     enum site_flags flags)
{
	uint32_t number = plan_site_number(plan, instruction->address);

	g_assert(instruction->probe_cost != PROBE_NEVER);
	if (number == NO_SITE) {
		number = plan->sites->len;
		g_array_set_size(plan->sites, number + 1);
		g_hash_table_insert(plan->sites_by_address, (void *)instruction->address,
				    GUINT_TO_POINTER(number + 1));
	}

	struct probe_site *site = &g_array_index(plan->sites, struct probe_site, number);
	site->address = instruction->address;
	site->flags |= flags;
	if (instruction->transfer == TRANSFER_CONDITIONAL) {
		site->flags |= SITE_CONDITION;
		site->condition = instruction_condition(plan->binary, instruction);
	}
	return site;
}

const struct instruction *plan_operand_place(const struct plan *plan,
					     const struct instruction *first,
					     const struct instruction *transfer,
					     struct probe_operand *operand)
{
	/* The kernel refuses x86-64's `notrack` jumps, and arm64's that authenticate a pointer. */
	const struct instruction *place =
		transfer->probe_cost == PROBE_NEVER && transfer > first ? transfer - 1 : transfer;

	return place->probe_cost != PROBE_NEVER &&
			       (place == transfer || place->transfer == TRANSFER_NONE) &&
			       instruction_destination(plan->binary, place, transfer, operand)
		       ? place
		       : NULL;
}

struct planned_function *plan_function_at(const struct plan *plan, uint64_t address)
{
	unsigned number =
		GPOINTER_TO_UINT(g_hash_table_lookup(plan->functions_by_address, (void *)address));

	return number ? &g_array_index(plan->functions, struct planned_function, number - 1) : NULL;
}

struct planned_function *plan_function_behind(const struct plan *plan, const struct function *stub)
{
	const struct function *function = binary_function_behind(plan->binary, stub);

	return function ? plan_function_at(plan, function->address) : NULL;
}
