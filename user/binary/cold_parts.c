#include "binary/cold_parts.h"

#include "binary/sections.h"
#include "binary/state.h"

#define COLD_SUFFIX ".cold"

struct named {
	uint64_t address; /* Where a function starts, or where a cold part ends. */
	const char *name;
	uint64_t size;
};

/* Reads the symbols again, since binary_functions() leaves out empty parts. */
static GArray *function_symbols(struct binary *binary)
{
	Elf *elf = section_of_type(binary->elf, SHT_SYMTAB, NULL) ? binary->elf
								  : binary_debug_elf(binary);
	GArray *all = array_new(struct named);
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *symbols = elf_getdata(section_of_type(elf, SHT_SYMTAB, &header), NULL);

	for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
		struct named named = {symbol.st_value,
				      elf_strptr(elf, header.sh_link, symbol.st_name),
				      symbol.st_size};

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && named.name &&
		    strnlen(named.name, LONGEST_NAME) < LONGEST_NAME)
			g_array_append_val(all, named);
	}
	return all;
}

static void read_symbols(struct binary *binary)
{
	if (binary->cold_ends)
		return;

	g_autoptr(GArray) all = function_symbols(binary);
	g_autoptr(GHashTable) wholes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	binary->split_starts = array_new(struct named);
	binary->cold_ends = array_new(struct named);
	array_for_each(const struct named, named, all) {
		const char *suffix = strstr(named->name, COLD_SUFFIX);
		struct named end = {named->address + named->size, named->name, named->size};

		if (!suffix)
			continue;
		g_array_append_val(binary->cold_ends, end);
		g_hash_table_add(wholes, g_strndup(named->name, suffix - named->name));
	}
	array_for_each(const struct named, named, all) {
		if (strstr(named->name, COLD_SUFFIX) || g_hash_table_contains(wholes, named->name))
			g_array_append_val(binary->split_starts, *named);
	}
	g_array_sort(binary->split_starts, compare_leading_keys);
	g_array_sort(binary->cold_ends, compare_leading_keys);
}

/* Steps from the result of array_find() to the next item at the same address, or to NULL. */
static const struct named *next_there(GArray *array, const struct named *item)
{
	return (const char *)item > array->data && item[-1].address == item->address ? item - 1
										     : NULL;
}

static bool is_part_of(const struct binary *binary, const struct named *part,
		       const struct function *whole)
{
	for (const struct named *name = array_find(binary->split_starts, whole->address); name;
	     name = next_there(binary->split_starts, name)) {
		if (g_str_has_prefix(part->name, name->name) &&
		    g_str_has_prefix(part->name + strlen(name->name), COLD_SUFFIX))
			return true;
	}
	return false;
}

bool binary_is_past_cold_part(struct binary *binary, const struct function *whole, uint64_t target)
{
	read_symbols(binary);
	/* The cold part of another function with the same name may end where this one's starts. */
	for (const struct named *next = array_find(binary->split_starts, target); next;
	     next = next_there(binary->split_starts, next)) {
		if (next->size && is_part_of(binary, next, whole))
			return false;
	}
	for (const struct named *part = array_find(binary->cold_ends, target); part;
	     part = next_there(binary->cold_ends, part)) {
		if (is_part_of(binary, part, whole))
			return !function_covers(whole, target);
	}
	return false;
}

GPtrArray *binary_split_functions(struct binary *binary)
{
	GPtrArray *functions = g_ptr_array_new();

	read_symbols(binary);
	array_for_each(const struct named, named, binary->split_starts) {
		const struct function *function = binary_function_at(binary, named->address);

		if (function && !strstr(named->name, COLD_SUFFIX))
			g_ptr_array_add(functions, (void *)function);
	}
	return functions;
}
