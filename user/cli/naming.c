#include "cli/naming.h"

#include "flow/module.h"

/* By module number, the addresses that the tables mention and no real name covers; or NULL. */
static GArray **find_nameless(const struct profile *profile)
{
	GArray **addresses = g_new0(GArray *, profile->modules->len + 1);

	for (const struct table_kind *kind = table_kinds; kind < table_kinds + table_kind_count;
	     kind++) {
		const struct table *table = profile_table(profile, kind);

		for (size_t cell = 0; cell < table->rows->len * kind->location_words; cell++) {
			location_t at = table_row(
				table, cell / kind->location_words)[cell % kind->location_words];
			const struct symbol *symbol = profile_symbol_at(profile, at);
			uint32_t number = location_module(at);
			uint64_t address = location_address(at);

			if (!profile_module(profile, number) ||
			    (symbol && !(symbol->flags & SYMBOL_UNNAMED)))
				continue;
			addresses[number] = addresses[number] ?: array_new(uint64_t);
			g_array_append_val(addresses[number], address);
		}
	}
	return addresses;
}

static struct binary *open_for_names(const struct module *module, const char *path)
{
	struct binary *binary = module_open_binary(module, path, NULL);

	if (binary || !module_is_file(module))
		return binary;
	binary = path ? binary_open(path, NULL) : debug_file_find(module->id, module->path);
	if (binary && binary_is_debug_only(binary))
		binary_assume_code(binary);
	return binary;
}

/* PLT stubs are left out, because a debug file without the code does not say where they are. */
static const struct function *named_function_at(struct binary *binary, uint64_t address)
{
	const struct function *function = binary_function_at(binary, address);

	return function && !function->is_unnamed && !function->is_plt_stub ? function : NULL;
}

static void add_names(struct profile *profile, struct module *module, struct binary *binary,
		      GArray *addresses)
{
	g_autoptr(GArray) old = module->symbols;
	const struct function *last = NULL;

	/*
	 * A symbol with a note is in the profile even if no table mentions it, and needs a name
	 * too.
	 */
	array_for_each(const struct symbol, symbol, old) {
		if (symbol->flags & SYMBOL_UNNAMED)
			g_array_append_vals(addresses, &symbol->address, 1);
	}
	array_sort_unique(addresses);
	module->symbols = array_new(struct symbol);
	array_for_each(const uint64_t, address, addresses) {
		const struct function *function = named_function_at(binary, *address);

		if (!function || function == last)
			continue;

		const struct symbol *known = array_find(old, function->address);
		profile_add_symbol(profile, module,
				   &(struct symbol){function->address, function->size,
						    function->name, known ? known->note : "",
						    function->is_cold_part ? SYMBOL_COLD_PART : 0});
		last = function;
	}
	array_for_each(const struct symbol, symbol, old) {
		if (!(symbol->flags & SYMBOL_UNNAMED && named_function_at(binary, symbol->address)))
			g_array_append_vals(module->symbols, symbol, 1);
	}
	array_sort_unique(module->symbols);
}

void name_stripped_functions(struct profile *profile, char *const *binaries)
{
	g_autofree GArray **nameless = find_nameless(profile);
	g_autofree const char **paths = g_new0(const char *, profile->modules->len + 1);

	for (; binaries && *binaries; binaries++) {
		owned(binary) binary = binary_open(*binaries, NULL);
		const struct module *module = binary ? module_of_binary(profile, binary) : NULL;

		if (module)
			paths[module->number] = *binaries;
	}
	pointers_for_each(struct module, module, profile->modules) {
		g_autoptr(GArray) addresses = nameless[module->number];
		owned(binary) binary =
			addresses ? open_for_names(module, paths[module->number]) : NULL;

		if (binary)
			add_names(profile, module, binary, addresses);
	}
}
