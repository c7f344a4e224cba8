#include "binary/references.h"

#include "binary/frames.h"
#include "binary/jump_tables.h"
#include "binary/state.h"

static void add(struct references *references, const struct function *source,
		struct reference reference)
{
	if (!function_covers(source, reference.to))
		g_array_append_val(references->code, reference);
}

/* Returns whether the function may have a jump table. */
static bool scan_instructions(struct binary *binary, const struct function *function,
			      GArray *instructions)
{
	struct references *references = &binary->references;
	bool jumps_indirectly = false;

	array_for_each(const struct instruction, instruction, instructions) {
		uint64_t target = instruction->target;

		if (instruction_is_direct_jump(instruction))
			add(references, function,
			    (struct reference){target, instruction->address, REFERENCE_JUMP});
		else if (instruction->transfer == TRANSFER_CALL &&
			 !array_find(binary->functions, target))
			add(references, function,
			    (struct reference){target, instruction->address, REFERENCE_CALL});
		jumps_indirectly |= instruction->transfer == TRANSFER_INDIRECT_JUMP;
	}
	return jumps_indirectly && !function->is_plt_stub;
}

static void note_tables(struct binary *binary, const struct function *function,
			GArray *instructions)
{
	array_for_each(const struct instruction, instruction, instructions) {
		const struct table_start start = {instruction->data, function};

		if (start.address && jump_table_may_start_at(binary, function, start.address))
			g_array_append_val(binary->references.tables, start);
	}

	g_autoptr(GArray) forms = switch_forms_find(binary, function, instructions);
	array_for_each(const struct switch_form, form, forms)
		g_array_append_val(binary->references.tables,
				   ((struct table_start){form->table, function}));
}

static void add_all(struct references *references, const struct function *function, GArray *targets,
		    enum reference_kind kind)
{
	array_for_each(const uint64_t, target, targets)
		add(references, function, (struct reference){*target, function->address, kind});
}

static void scan_tables(struct binary *binary, const struct function *function,
			GArray *instructions)
{
	g_autoptr(GArray) tables =
		jump_tables_find(binary, function, instructions, binary->references.tables);
	g_autoptr(GArray) switches =
		switch_jumps_find(binary, function, instructions, binary->references.tables);

	array_for_each(const struct switch_jump, jump, switches)
		add_all(&binary->references, function, jump->targets, REFERENCE_TABLE);
	array_for_each(const struct jump_table, table, tables)
		add_all(&binary->references, function, table->targets, REFERENCE_TABLE);
}

static void scan(struct binary *binary)
{
	g_autoptr(GArray) instructions = array_new(struct instruction);
	g_autoptr(GArray) pads = array_new(uint64_t);
	g_autoptr(GPtrArray) switching = g_ptr_array_new();
	bool has_cold_parts = false;

	array_for_each(struct function, function, binary_functions(binary)) {
		instructions_decode(binary, function, g_array_set_size(instructions, 0));
		if (scan_instructions(binary, function, instructions)) {
			note_tables(binary, function, instructions);
			g_ptr_array_add(switching, function);
		}
		binary_landing_pads(binary, function, g_array_set_size(pads, 0));
		add_all(&binary->references, function, pads, REFERENCE_LANDING_PAD);
		has_cold_parts |= function->is_cold_part;
	}
	array_sort_unique(binary->references.tables);
	if (!has_cold_parts)
		return;
	pointers_for_each(const struct function, function, switching) {
		instructions_decode(binary, function, g_array_set_size(instructions, 0));
		scan_tables(binary, function, instructions);
	}
}

static bool is_jumped_to_from(struct binary *binary, const struct function *function,
			      const struct function *source)
{
	GArray *all = binary->references.code;

	for (size_t i = array_rank(all, function->address); i-- > 0;) {
		const struct reference *reference = &g_array_index(all, struct reference, i);

		if (reference->to != function->address)
			break;
		if (function_covers(source, reference->from))
			return true;
	}
	return false;
}

/*
 * A cold part with no name and no frame is recognized by a jump back into the middle of a function
 * that jumped to it.
 */
static void recognize_cold_parts(struct binary *binary)
{
	array_for_each(const struct reference, jump, binary->references.code) {
		struct function *source = (struct function *)binary_function_at(binary, jump->from);
		const struct function *target = binary_function_at(binary, jump->to);

		if (jump->kind == REFERENCE_JUMP && source && source->is_unnamed &&
		    !source->is_cold_part && target && target->address != jump->to)
			source->is_cold_part = is_jumped_to_from(binary, source, target);
	}
}

const struct references *binary_references(struct binary *binary)
{
	struct references *references = &binary->references;

	if (references->code)
		return references;
	*references =
		(struct references){array_new(struct reference), array_new(struct table_start)};
	scan(binary);
	array_for_each(const uint64_t, address, binary->inner_symbols)
		g_array_append_val(references->code,
				   ((struct reference){*address, 0, REFERENCE_SYMBOL}));
	g_array_sort(references->code, compare_leading_keys);
	recognize_cold_parts(binary);
	return references;
}

const struct reference *references_into(struct binary *binary, const struct function *function,
					size_t *count)
{
	GArray *all = binary_references(binary)->code;
	size_t first = function->address ? array_rank(all, function->address - 1) : 0;

	*count = array_rank(all, function->address + function->size - 1) - first;
	return *count ? &g_array_index(all, struct reference, first) : NULL;
}

const struct function *binary_parent_function(struct binary *binary, const struct function *part)
{
	size_t count = 0;
	const struct reference *ways_in =
		part->is_cold_part ? references_into(binary, part, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct function *source = binary_function_at(binary, ways_in[i].from);

		/* A jump to just past a function's end marks a case that cannot happen. */
		if (source && !source->is_cold_part &&
		    source->address + source->size != ways_in[i].to)
			return source;
	}
	return part;
}
