#include "formats/bolt/switches.h"

#include "binary/jump_tables.h"
#include "binary/references.h"
#include "binary/sections.h"

#define COLD_SUFFIX ".cold"

struct repair {
	uint64_t address, value;
	size_t size;
};

struct named {
	uint64_t address; /* Where a function starts, or where a cold part ends. */
	const char *name;
	uint64_t size;
};

struct search {
	struct binary *binary;
	/* Of struct named. They come from the symbols, since a cold part may be empty. */
	GArray *starts, *cold_ends;
	GArray *tables; /* Of uint64_t: every address at which one may start. */
	GArray *repairs;
};

struct switch_table {
	const struct function *owner;
	GArray *instructions;
	uint64_t address;
	size_t stride; /* 4 for distances from its start, 8 for addresses. */
};

static void read_symbols(const struct search *search)
{
	Elf *elf = binary_elf(search->binary);
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *symbols = elf_getdata(section_of_type(elf, SHT_SYMTAB, &header), NULL);

	for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
		struct named named = {symbol.st_value,
				      elf_strptr(elf, header.sh_link, symbol.st_name),
				      symbol.st_size};

		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !named.name)
			continue;
		g_array_append_val(search->starts, named);
		named.address += named.size;
		if (strstr(named.name, COLD_SUFFIX))
			g_array_append_val(search->cold_ends, named);
	}
	g_array_sort(search->starts, compare_leading_keys);
	g_array_sort(search->cold_ends, compare_leading_keys);
}

/* Goes from what array_find() gave through the others at that address, and then gives NULL. */
static const struct named *next_there(GArray *array, const struct named *item)
{
	return (const char *)item > array->data && item[-1].address == item->address ? item - 1
										     : NULL;
}

static bool is_part_of(const struct search *search, const struct named *part,
		       const struct function *whole)
{
	for (const struct named *name = array_find(search->starts, whole->address); name;
	     name = next_there(search->starts, name)) {
		if (g_str_has_prefix(part->name, name->name) &&
		    g_str_has_prefix(part->name + strlen(name->name), COLD_SUFFIX))
			return true;
	}
	return false;
}

static bool is_past_cold_part(const struct search *search, const struct function *whole,
			      uint64_t target)
{
	/* The cold part of a namesake from another file may end where this one's starts. */
	for (const struct named *next = array_find(search->starts, target); next;
	     next = next_there(search->starts, next)) {
		if (next->size && is_part_of(search, next, whole))
			return false;
	}
	for (const struct named *part = array_find(search->cold_ends, target); part;
	     part = next_there(search->cold_ends, part)) {
		if (is_part_of(search, part, whole))
			return !function_covers(whole, target);
	}
	return false;
}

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

/* Only an entry with a true case after it is certain to be one, and only such a one does harm. */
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

		if (is_past_cold_part(search, table->owner, target))
			g_array_append_val(search->repairs, repair);
		else if (array_find(table->instructions, target) || (home && home->is_cold_part))
			certain = search->repairs->len;
		else if (target != end)
			break;
	}
	g_array_set_size(search->repairs, certain);
}

/* Returns its instructions if it jumps indirectly; else none. */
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

static GPtrArray *find_split_functions(const struct search *search)
{
	g_autoptr(GHashTable) wholes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *functions = g_ptr_array_new();

	array_for_each(const struct named, part, search->cold_ends)
		g_hash_table_add(wholes, g_strndup(part->name,
						   strstr(part->name, COLD_SUFFIX) - part->name));
	array_for_each(const struct named, named, search->starts) {
		const struct function *function =
			binary_function_at(search->binary, named->address);

		if (function && g_hash_table_contains(wholes, named->name))
			g_ptr_array_add(functions, (void *)function);
	}
	return functions;
}

GArray *bolt_find_switch_repairs(struct binary *binary)
{
	g_autoptr(GArray) starts = array_new(struct named), cold_ends = array_new(struct named);
	g_autoptr(GArray) tables = array_new(uint64_t);
	struct search search = {binary, starts, cold_ends, tables, array_new(struct repair)};

	read_symbols(&search);

	g_autoptr(GPtrArray) functions = find_split_functions(&search);
	if (!functions->len)
		return search.repairs;
	array_for_each(const struct table_start, start, binary_references(binary)->tables)
		g_array_append_val(tables, start->address);
	/* A table that starts with such an entry is not among those. */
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
