#include "binary/jump_tables.h"

#include <string.h>

#include "binary/cold_parts.h"
#include "binary/relocations.h"

/* Without a limit, the time would be quadratic if every jump had a long table of its own. */
#define MOST_ENTRIES_PER_INSTRUCTION 64

struct search {
	struct binary *binary;
	const struct function *function;
	GArray *instructions;
	GArray *starts;
};

static bool read_entry(struct binary *binary, const struct jump_table *table, uint64_t address,
		       uint64_t *target)
{
	int32_t distance;
	const uint8_t *bytes = binary_bytes(binary, address, sizeof(distance));

	if (!bytes || !table->is_relative)
		return bytes && binary_pointer_at(binary, address, target);
	memcpy(&distance, bytes, sizeof(distance));
	*target = table->address + distance;
	return true;
}

/* A cold part's switch leads back into the function that it was split off. */
static bool is_label(const struct search *search, uint64_t target)
{
	const struct function *home = binary_function_at(search->binary, target);

	if (home == search->function)
		return array_find(search->instructions, target);
	return home &&
	       (home->is_cold_part || (search->function->is_cold_part && target != home->address));
}

bool jump_table_may_start_at(struct binary *binary, const struct function *function,
			     uint64_t address)
{
	for (int is_relative = 0; is_relative < 2; is_relative++) {
		uint64_t target;

		if (!read_entry(binary, &(struct jump_table){address, .is_relative = is_relative},
				address, &target))
			continue;

		const struct function *home = binary_function_at(binary, target);
		if (target - function->address <= function->size ||
		    (home && (home->is_cold_part || function->is_cold_part)) ||
		    binary_is_past_cold_part(binary, function, target))
			return true;
	}
	return false;
}

static bool read_table(const struct search *search, struct jump_table *table)
{
	const struct function *function = search->function;
	size_t rank = array_rank(search->starts, table->address);
	const struct table_start next =
		rank < search->starts->len ? g_array_index(search->starts, struct table_start, rank)
					   : (struct table_start){UINT64_MAX, NULL};
	uint64_t stride = table->is_relative ? sizeof(int32_t) : sizeof(uint64_t), target;
	g_autoptr(GArray) targets = array_new(uint64_t);

	for (uint64_t at = table->address;
	     at <= next.address && read_entry(search->binary, table, at, &target); at += stride) {
		/* Cases that cannot happen point just past the function, or past its cold part. */
		if (target == function->address + function->size ||
		    binary_is_past_cold_part(search->binary, function, target))
			continue;
		if (!is_label(search, target))
			break;
		if (at < next.address)
			g_array_append_val(targets, target);
		else
			table->overrun = target;
	}
	table->next_owner = next.owner;
	array_sort_unique(targets);
	/* A lone pointer to the function's own start is a function pointer, not a table. */
	if (targets->len == 0 || (targets->len == 1 && array_find(targets, function->address)))
		return false;
	table->targets = g_steal_pointer(&targets);
	return true;
}

static void jump_table_clear(void *table)
{
	g_array_unref(((struct jump_table *)table)->targets);
}

GArray *jump_tables_find(struct binary *binary, const struct function *function,
			 GArray *instructions, GArray *starts)
{
	const struct search search = {binary, function, instructions, starts};
	g_autoptr(GArray) addresses = array_new(uint64_t);
	GArray *tables = array_new(struct jump_table);
	bool jumps_indirectly = false;

	g_array_set_clear_func(tables, jump_table_clear);
	array_for_each(const struct instruction, instruction, instructions) {
		jumps_indirectly |= instruction->transfer == TRANSFER_INDIRECT_JUMP;
		if (instruction->data)
			g_array_append_val(addresses, instruction->data);
	}
	if (!jumps_indirectly)
		return tables;
	array_sort_unique(addresses);
	array_for_each(const uint64_t, address, addresses) {
		struct jump_table relative = {*address, .is_relative = true},
				  absolute = {.address = *address};

		if (read_table(&search, &absolute))
			g_array_append_val(tables, absolute);
		else if (read_table(&search, &relative))
			g_array_append_val(tables, relative);
	}
	return tables;
}

struct jump_shape jump_shape_of(struct binary *binary, const struct instruction *first,
				const struct instruction *jump)
{
	const struct machine_code code = binary_code(binary, first->address, jump->address);

	return binary_machine(binary)->jump_shape(&code, first, jump);
}

GArray *switch_forms_find(struct binary *binary, const struct function *function,
			  GArray *instructions)
{
	const struct machine *machine = binary_machine(binary);
	GArray *forms = array_new(struct switch_form);

	if (machine->find_switches && instructions->len) {
		const struct machine_code code = {
			function->address, function->size,
			binary_bytes(binary, function->address, function->size)};

		machine->find_switches(&code, instructions, forms);
	}
	return forms;
}

static bool read_case(struct binary *binary, const struct switch_form *form, uint64_t index,
		      uint64_t *target)
{
	uint64_t address = form->table + index * form->entry_size, entry = 0;
	const uint8_t *bytes = binary_bytes(binary, address, form->entry_size);

	if (!bytes || form->entry_size == sizeof(uint64_t))
		return bytes && binary_pointer_at(binary, address, target);

	uint64_t sign = form->is_signed ? UINT64_C(1) << (8 * form->entry_size - 1) : 0;
	memcpy(&entry, bytes, form->entry_size);
	*target = form->base + (((entry ^ sign) - sign) << form->shift);
	return true;
}

/*
 * If no check of the index was found, the table is read up to the next one, or to the first entry
 * that is no label. That may give too many targets, but never too few.
 */
static GArray *read_cases(const struct search *search, const struct switch_form *form,
			  uint64_t *budget)
{
	const struct function *function = search->function;
	size_t rank = array_rank(search->starts, form->table);
	uint64_t limit = rank < search->starts->len
				 ? g_array_index(search->starts, struct table_start, rank).address
				 : UINT64_MAX;
	uint64_t count = MIN(form->most_entries, (limit - form->table) / form->entry_size), target;
	GArray *targets = array_new(uint64_t);

	for (uint64_t i = 0; i < count && read_case(search->binary, form, i, &target); i++) {
		if (*budget == 0)
			return g_array_set_size(targets, 0);
		--*budget;
		/* Cases that cannot happen point just past the function. */
		if (target == function->address + function->size)
			continue;
		if (!is_label(search, target))
			break;
		g_array_append_val(targets, target);
	}
	array_sort_unique(targets);
	/* A lone pointer to the function's own start is a function pointer, not a table. */
	return targets->len == 1 && array_find(targets, function->address)
		       ? g_array_set_size(targets, 0)
		       : targets;
}

static void switch_jump_clear(void *jump)
{
	g_array_unref(((struct switch_jump *)jump)->targets);
}

GArray *switch_jumps_find(struct binary *binary, const struct function *function,
			  GArray *instructions, GArray *starts)
{
	const struct search search = {binary, function, instructions, starts};
	g_autoptr(GArray) forms = switch_forms_find(binary, function, instructions);
	GArray *jumps = array_new(struct switch_jump);
	uint64_t budget = (uint64_t)MOST_ENTRIES_PER_INSTRUCTION * (instructions->len + 1024);

	g_array_set_clear_func(jumps, switch_jump_clear);
	array_for_each(const struct switch_form, form, forms) {
		struct switch_jump jump = {form->jump, form->table,
					   read_cases(&search, form, &budget)};

		if (jump.targets->len)
			g_array_append_val(jumps, jump);
		else
			g_array_unref(jump.targets);
	}
	return jumps;
}
