#include "formats/bolt/switches.h"

#include "binary/cold_parts.h"
#include "binary/jump_tables.h"
#include "binary/references.h"

struct repair {
	uint64_t address, value;
	size_t size;
};

struct search {
	struct binary *binary;
	GArray *tables; /* Of uint64_t: every address at which a jump table may start. */
	GArray *repairs;
};

struct switch_table {
	const struct function *owner;
	GArray *instructions;
	uint64_t address;
	size_t stride; /* 4 if its entries are offsets from its start, 8 if addresses. */
};

static bool read_entry(const struct search *search, const struct switch_table *table, uint64_t at,
		       uint64_t *target)
{
	const uint8_t *bytes = binary_bytes(search->binary, at, table->stride);
	int32_t distance;

	if (!bytes)
		return false;
	memcpy(&distance, bytes, sizeof(distance));
	*target = table->address + distance;
	if (table->stride == sizeof(*target))
		memcpy(target, bytes, sizeof(*target));
	return true;
}

/*
 * Finds the entries that point past the cold part. One is repaired only if a real case follows it:
 * only then is it surely part of the table, and only then does it do harm.
 */
static void search_table(const struct search *search, const struct switch_table *table)
{
	size_t rank = array_rank(search->tables, table->address);
	uint64_t limit = rank < search->tables->len ? g_array_index(search->tables, uint64_t, rank)
						    : UINT64_MAX;
	uint64_t end = table->owner->address + table->owner->size, target;
	unsigned certain = search->repairs->len;

	for (uint64_t at = table->address; at < limit && read_entry(search, table, at, &target);
	     at += table->stride) {
		const struct function *home = binary_function_at(search->binary, target);
		struct repair repair = {at,
					table->stride == sizeof(end) ? end : end - table->address,
					table->stride};

		if (binary_is_past_cold_part(search->binary, table->owner, target))
			g_array_append_val(search->repairs, repair);
		else if (array_find(table->instructions, target) || (home && home->is_cold_part))
			certain = search->repairs->len;
		else if (target != end)
			break;
	}
	g_array_set_size(search->repairs, certain);
}

/* Returns the function's instructions if it has an indirect jump, and else none. */
static GArray *decode_if_switching(struct binary *binary, const struct function *function)
{
	GArray *instructions = array_new(struct instruction);
	bool switches = false;

	instructions_decode(binary, function, instructions);
	array_for_each(const struct instruction, instruction, instructions)
		switches |= instruction->transfer == TRANSFER_INDIRECT_JUMP;
	return switches ? instructions : g_array_set_size(instructions, 0);
}

static void append_data(GArray *addresses, GArray *instructions)
{
	array_for_each(const struct instruction, instruction, instructions) {
		if (instruction->data)
			g_array_append_val(addresses, instruction->data);
	}
}

static void search_function(const struct search *search, const struct function *function)
{
	g_autoptr(GArray) instructions = decode_if_switching(search->binary, function);
	g_autoptr(GArray) addresses = array_new(uint64_t);

	append_data(addresses, instructions);
	array_sort_unique(addresses);
	array_for_each(const uint64_t, address, addresses) {
		search_table(search, &(struct switch_table){function, instructions, *address,
							    sizeof(int32_t)});
		search_table(search, &(struct switch_table){function, instructions, *address,
							    sizeof(uint64_t)});
	}
}

GArray *bolt_find_switch_repairs(struct binary *binary)
{
	g_autoptr(GArray) tables = array_new(uint64_t);
	struct search search = {binary, tables, array_new(struct repair)};
	g_autoptr(GPtrArray) functions = binary_split_functions(binary);

	if (!functions->len)
		return search.repairs;
	array_for_each(const struct table_start, start, binary_references(binary)->tables)
		g_array_append_val(tables, start->address);
	/*
	 * A table also ends where other data starts, so note every address that the code refers to.
	 */
	pointers_for_each(const struct function, function, functions) {
		g_autoptr(GArray) instructions = decode_if_switching(binary, function);

		append_data(tables, instructions);
	}
	array_sort_unique(tables);
	pointers_for_each(const struct function, function, functions)
		search_function(&search, function);
	return search.repairs;
}

void bolt_repair_switches(struct file_image *image, GArray *repairs)
{
	array_for_each(const struct repair, repair, repairs) {
		array_for_each(const Elf64_Shdr, section, image->sections) {
			uint64_t offset = repair->address - section->sh_addr;

			if (section->sh_flags & SHF_ALLOC && section->sh_type == SHT_PROGBITS &&
			    offset < section->sh_size && repair->size <= section->sh_size - offset)
				memcpy(file_image_content(image, section) + offset, &repair->value,
				       repair->size);
		}
	}
}
