#include "wasm/jump_table.h"

#include "base/byte_cursor.h"
#include "wasm/module.h"

#define LINE_SIZE 64 /* Tables are aligned to it, and no jump straddles one. */
#define JUMP 0xe9
#define JUMP_SIZE 5
#define PADDED_JUMP_SIZE 8
#define PUSH 0x68
#define LAZY_SLOT_SIZE 10 /* push function; jmp */
#define FAR_SLOT_SIZE 16
#define FAR_JUMP "\xff\x25\x02\0\0\0\x66\x90" /* jmp [rip+2]; nop; then the address */
#define FAR_JUMP_SIZE 8

/* A far table has a slot for each function, after those for about a hundred builtins. */
#define FEWEST_FAR_SLOTS 20

#define starts_with(bytes, text) (memcmp(bytes, text, sizeof(text) - 1) == 0)

struct search {
	const struct memory *memory;
	const struct engine *engine;
	GArray *tables;
	uint64_t run_start, run_end; /* Of the far slots seen last. */
};

static uint64_t round_up_to_line(uint64_t address)
{
	return (address + LINE_SIZE - 1) / LINE_SIZE * LINE_SIZE;
}

static uint64_t slot_offset(const struct engine *engine, uint64_t slot)
{
	const unsigned per_line = LINE_SIZE / JUMP_SIZE;

	return engine->packs_jump_slots ? slot / per_line * LINE_SIZE + slot % per_line * JUMP_SIZE
					: slot * PADDED_JUMP_SIZE;
}

/* The stubs name their functions, so they give the number of imports too. */
static void count_lazy_slots(const struct memory *memory, struct jump_table *table, size_t most)
{
	g_autofree uint8_t *slots = g_malloc(most * LAZY_SLOT_SIZE);
	struct byte_cursor cursor = {.data = slots, .size = most * LAZY_SLOT_SIZE};

	/* What is asked for exceeds the table by a little, and may exceed the mapping. */
	cursor.size = memory_read_some(memory, table->lazy_table, slots, cursor.size);
	while (byte_cursor_take(&cursor, 1) == PUSH) {
		uint32_t function = byte_cursor_take(&cursor, 4);

		if (table->functions == 0)
			table->imports = function;
		if (function != table->imports + table->functions ||
		    byte_cursor_take(&cursor, 1) != JUMP || byte_cursor_slice(&cursor, 4).overrun)
			return;
		table->functions++;
	}
}

/* A module's later code spaces have no stubs, and so are passed over. */
static void end_run(struct search *search)
{
	size_t far_slots = (search->run_end - search->run_start) / FAR_SLOT_SIZE;
	struct jump_table table = {.far_table = search->run_start,
				   .lazy_table = round_up_to_line(search->run_end)};

	if (far_slots < FEWEST_FAR_SLOTS)
		return;
	count_lazy_slots(search->memory, &table, MIN(far_slots, WASM_MAX_FUNCTIONS));
	if (table.functions == 0 || table.imports > WASM_MAX_FUNCTIONS)
		return;
	table.address = table.far_table -
			round_up_to_line(slot_offset(search->engine, table.functions - 1) + 1);
	g_array_append_val(search->tables, table);
}

static void find_far_slots(uint64_t address, const uint8_t *piece, size_t size, void *data)
{
	struct search *search = data;

	for (size_t offset = 0; offset < size; offset += FAR_SLOT_SIZE) {
		if (!starts_with(piece + offset, FAR_JUMP))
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

/* Of uint64_t: the owner in each record of a table that fills these lines. */
static GArray *recorded_owners(GArray *codes, uint64_t start, uint64_t end)
{
	GArray *owners = array_new(uint64_t);

	for (size_t rank = array_rank(codes, start); rank-- > 0;) {
		const struct code *code = &g_array_index(codes, struct code, rank);

		if (code->start != start)
			break;
		if (code->function == NO_FUNCTION && start + round_up_to_line(code->size) == end)
			g_array_append_val(owners, code->owner);
	}
	return owners;
}

/*
 * A table is a piece of code like any other, so its record leads to the module. Two must agree:
 * a small block that holds a table's address, with malloc's next header, can pass for one.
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
		struct byte_cursor slot = byte_cursor_at(&tables, slot_offset(engine, i));

		if (byte_cursor_take(&slot, 1) != JUMP)
			continue;

		int32_t distance = byte_cursor_take(&slot, 4);
		uint64_t target = table->address + slot.position + distance;
		if (target >= table->far_table && target < table->lazy_table) {
			slot = byte_cursor_at(&tables, target - table->address + FAR_JUMP_SIZE);
			target = byte_cursor_take(&slot, 8);
		}
		if (target - table->lazy_table >= (uint64_t)table->functions * LAZY_SLOT_SIZE)
			entries[i] = target;
	}
}

bool code_looks_optimized(const struct memory *memory, uint64_t entry)
{
	/* The optimizer would have used the short form of `sub rsp` for a frame below 128 bytes. */
	static const char frame[] = "\x55\x48\x89\xe5\x6a\x08\x56\x48\x81\xec";
	uint8_t code[sizeof(frame) - 1 + sizeof(uint32_t)];
	uint32_t frame_size;

	if (!memory_read(memory, entry, code, sizeof(code)))
		return false;
	memcpy(&frame_size, code + sizeof(frame) - 1, sizeof(frame_size));
	/* Where baseline code gathers feedback, it starts by putting its number in r12d. */
	return !starts_with(code, "\x41\xbc") && !starts_with(code, "\x45\x31\xe4\xe8") &&
	       !(starts_with(code, frame) && frame_size <= INT8_MAX);
}
