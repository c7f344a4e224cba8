#include "formats/bolt/names.h"

#include "binary/sections.h"

struct local {
	uint64_t address;
	const char *name, *file;
	const struct function *function;
};

/* BOLT numbers the local functions of one name in the order of their addresses. Frees `stem`. */
static void add_numbered(GHashTable *names, GHashTable *counts, char *stem,
			 const struct function *function)
{
	unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(counts, stem)) + 1;

	g_hash_table_insert(names, g_strdup_printf("%s/%u", stem, number), (void *)function);
	g_hash_table_insert(counts, stem, GUINT_TO_POINTER(number));
}

static void add_locals(GHashTable *names, GArray *locals)
{
	g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	g_array_sort(locals, compare_leading_keys);
	array_for_each(const struct local, local, locals) {
		add_numbered(names, counts, g_strdup(local->name), local->function);
		if (*local->file)
			add_numbered(names, counts,
				     g_strconcat(local->name, "/", local->file, NULL),
				     local->function);
	}
}

static void add_symbols(GHashTable *names, struct binary *binary)
{
	Elf *elf = section_of_type(binary_elf(binary), SHT_SYMTAB, NULL) ? binary_elf(binary)
									 : binary_debug_elf(binary);
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *table = elf_getdata(section_of_type(elf, SHT_SYMTAB, &header), NULL);
	g_autoptr(GArray) locals = array_new(struct local);
	const char *file = "";

	for (int i = 1; gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name) ?: "";
		const struct function *function = binary_function_at(binary, symbol.st_value);

		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			file = name;
		else if (!*name || !function || function->address != symbol.st_value)
			continue;
		else if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL)
			g_array_append_vals(
				locals, (&(struct local){symbol.st_value, name, file, function}),
				1);
		else
			g_hash_table_insert(names, g_strdup(name), (void *)function);
	}
	add_locals(names, locals);
}

GHashTable *bolt_names_of(struct binary *binary)
{
	GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	add_symbols(names, binary);
	array_for_each(const struct function, function, binary_functions(binary)) {
		if (function->is_plt_stub)
			g_hash_table_insert(names, g_strdup(function->name), (void *)function);
	}
	return names;
}
