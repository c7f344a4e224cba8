#include "wasm/jump_table.h"

#include "base/byte_cursor.h"
#include "wasm/module.h"
#include "wasm/slots.h"

/* A far table has a slot for each function, after those for about a hundred builtins. */
#define FEWEST_FAR_SLOTS 20

struct search {
	const struct memory *memory;
	const struct engine *engine;
	GArray *tables;
	uint64_t run_start, run_end; /* Of the far slots seen last. */
};

static uint64_t align_code(uint64_t address)
{
	return (address + v8_code_alignment - 1) / v8_code_alignment * v8_code_alignment;
}

/* Each lazy stub holds its function's index, so the first also gives the number of imports. */
static void count_lazy_slots(const struct memory *memory, struct jump_table *table, size_t most)
{
	g_autofree uint8_t *slots = g_malloc(most * lazy_slot_size);
	struct byte_cursor cursor = {.data = slots, .size = most * lazy_slot_size};

	/* This asks for a little more than the table, so the read may stop at the mapping's end. */
	cursor.size = memory_read_some(memory, table->lazy_table, slots, cursor.size);
	for (uint32_t function; lazy_slot_take(&cursor, &function); table->functions++) {
		if (table->functions == 0)
			table->imports = function;
		if (function != table->imports + table->functions)
			return;
	}
}

/*
 * Adds the table that a run of far slots belongs to. A module's later code spaces have no lazy
 * stubs, and so are skipped.
 */
static void end_run(struct search *search)
{
	size_t far_slots = (search->run_end - search->run_start) / FAR_SLOT_SIZE;
	struct jump_table table = {.far_table = search->run_start,
				   .lazy_table = align_code(search->run_end)};

	if (far_slots < FEWEST_FAR_SLOTS)
		return;
	count_lazy_slots(search->memory, &table, MIN(far_slots, WASM_MAX_FUNCTIONS));
	if (table.functions == 0 || table.imports > WASM_MAX_FUNCTIONS)
		return;
	table.address = table.far_table -
			align_code(jump_slot_offset(search->engine, table.functions - 1) + 1);
	g_array_append_val(search->tables, table);
}

static void find_far_slots(uint64_t address, const uint8_t *piece, size_t size, void *data)
{
	struct search *search = data;

	for (size_t offset = 0; offset < size; offset += FAR_SLOT_SIZE) {
		if (!is_far_slot(piece + offset))
			continue;
		if (address + offset != search->run_end) {
			end_run(search);
			search->run_start = address + offset;
		}
		search->run_end = address + offset + FAR_SLOT_SIZE;
	}
}

GArray *jump_table_find_all(const struct memory *memory, GArray *regions,
			    const struct engine *engine)
{
	struct search search = {memory, engine, .tables = array_new(struct jump_table)};

	array_for_each(const struct region, region, regions) {
		if (region->is_code)
			memory_visit(memory, region, find_far_slots, &search);
	}
	end_run(&search);
	return search.tables;
}

/* Of uint64_t: the owner in each record of a table that fills this range. */
static GArray *recorded_owners(GArray *codes, uint64_t start, uint64_t end)
{
	GArray *owners = array_new(uint64_t);

	for (size_t rank = array_rank(codes, start); rank-- > 0;) {
		const struct code *code = &g_array_index(codes, struct code, rank);

		if (code->start != start)
			break;
		if (code->function == NO_FUNCTION && start + align_code(code->size) == end)
			g_array_append_val(owners, code->owner);
	}
	return owners;
}

/*
 * A table has a WasmCode like any other code, which leads to the module. The records of both tables
 * must agree, since a small heap block that holds a table's address can look like one.
 */
uint64_t jump_table_owner(const struct jump_table *table, GArray *codes)
{
	g_autoptr(GArray) owners = recorded_owners(codes, table->address, table->far_table);
	g_autoptr(GArray) far_owners = recorded_owners(codes, table->far_table, table->lazy_table);

	g_array_sort(far_owners, compare_leading_keys);
	array_for_each(const uint64_t, owner, owners) {
		if (array_find(far_owners, *owner))
			return *owner;
	}
	return 0;
}

void jump_table_read(const struct jump_table *table, const struct memory *memory,
		     const struct engine *engine, uint64_t *entries)
{
	g_autoptr(GBytes) bytes =
		memory_read_bytes(memory, table->address, table->lazy_table - table->address);
	const struct byte_cursor tables = byte_cursor_of(bytes);

	for (uint32_t i = 0; i < table->functions; i++) {
		struct byte_cursor slot = byte_cursor_at(&tables, jump_slot_offset(engine, i));
		uint64_t target;

		if (!jump_slot_take(&slot, table->address, &target))
			continue;
		if (target >= table->far_table && target < table->lazy_table) {
			slot = byte_cursor_at(&tables,
					      target - table->address + FAR_SLOT_TARGET_OFFSET);
			target = byte_cursor_take(&slot, 8);
		}
		if (target - table->lazy_table >= (uint64_t)table->functions * lazy_slot_size)
			entries[i] = target;
	}
}
