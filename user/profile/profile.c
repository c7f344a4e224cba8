#include "profile/profile.h"

#include <fnmatch.h>
#include <stddef.h>
#include <string.h>

#include "machine/machine.h"

const char *const total_names[] = {
#define TOTAL(constant, name) name,
#include "profile/totals.def"
#undef TOTAL
};

const char *const loss_names[] = {
#define LOSS(constant, name, description) name,
#include "profile/losses.def"
#undef LOSS
};

const char *const loss_descriptions[] = {
#define LOSS(constant, name, description) description,
#include "profile/losses.def"
#undef LOSS
};

#define STOP_NAME(constant, name, description) name,
#define STOP_DESCRIPTION(constant, name, description) description,
const char *const stop_names[] = {STOP_REASONS(STOP_NAME)};
const char *const stop_descriptions[] = {STOP_REASONS(STOP_DESCRIPTION)};

const struct table_kind table_kinds[] = {
#define TABLE(name, row, key_words, location_words)                                                \
	{#name, offsetof(struct profile, name), location_words},
#include "profile/tables.def"
#undef TABLE
};
const size_t table_kind_count = G_N_ELEMENTS(table_kinds);

static void module_free(void *data)
{
	struct module *module = data;

	g_array_unref(module->symbols);
	g_clear_pointer(&module->wasm, g_bytes_unref);
	g_free(module);
}

struct profile *profile_new(void)
{
	struct profile *profile = g_new0(struct profile, 1);

	profile->commands = g_ptr_array_new();
	profile->modules = g_ptr_array_new_with_free_func(module_free);
	profile->modules_by_id = g_hash_table_new(g_str_hash, g_str_equal);
	profile->strings = g_string_chunk_new(1 << 16);
#define TABLE(name, row, key_words, location_words)                                                \
	G_STATIC_ASSERT(sizeof(row) <= TABLE_MAX_WORDS * sizeof(uint64_t));                        \
	table_init(&profile->name, sizeof(row), key_words);
#include "profile/tables.def"
#undef TABLE
	return profile;
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < table_kind_count; i++)
		table_done(profile_table(profile, &table_kinds[i]));
	g_ptr_array_unref(profile->commands);
	g_ptr_array_unref(profile->modules);
	g_hash_table_unref(profile->modules_by_id);
	g_string_chunk_free(profile->strings);
	g_free(profile);
}

/* Keeps the first MAX_COMMANDS in sorted order, which no order of merging can change. */
void profile_add_command(struct profile *profile, const char *command)
{
	GPtrArray *commands = profile->commands;
	unsigned place = 0;

	while (place < commands->len && strcmp(commands->pdata[place], command) < 0)
		place++;
	if (place == MAX_COMMANDS ||
	    (place < commands->len && strcmp(commands->pdata[place], command) == 0))
		return;
	g_ptr_array_insert(commands, place, g_string_chunk_insert(profile->strings, command));
	g_ptr_array_set_size(commands, MIN(commands->len, MAX_COMMANDS));
}

struct module *profile_add_module(struct profile *profile, const char *id, const char *path)
{
	struct module *module = g_hash_table_lookup(profile->modules_by_id, id);

	if (module || profile->modules->len == MAX_MODULES)
		return module;
	module = g_new(struct module, 1);
	*module = (struct module){
		.number = profile->modules->len + 1,
		.id = g_string_chunk_insert(profile->strings, id),
		.machine = g_str_has_prefix(id, WASM_ID_PREFIX) ? NULL : host_machine,
		.path = g_string_chunk_insert(profile->strings, path),
		.symbols = array_new(struct symbol),
	};
	g_ptr_array_add(profile->modules, module);
	g_hash_table_insert(profile->modules_by_id, (char *)module->id, module);
	return module;
}

void profile_add_file_hash(struct profile *profile, struct module *module, const char *hash)
{
	if (hash && *hash && g_strcmp0(hash, module->file_hash) != 0)
		module->file_hash = module->file_hash
					    ? MIXED_FILE_HASH
					    : g_string_chunk_insert(profile->strings, hash);
}

bool module_is_mixed(const struct module *module)
{
	return g_strcmp0(module->file_hash, MIXED_FILE_HASH) == 0;
}

void profile_set_loaded_hash(struct profile *profile, struct module *module, const char *hash)
{
	if (hash && *hash && !module->loaded_hash)
		module->loaded_hash = g_string_chunk_insert(profile->strings, hash);
}

void profile_add_symbol(struct profile *profile, struct module *module, const struct symbol *symbol)
{
	struct symbol copy = *symbol;

	copy.name = g_string_chunk_insert(profile->strings, symbol->name);
	copy.note = symbol->note && *symbol->note
			    ? g_string_chunk_insert_const(profile->strings, symbol->note)
			    : "";
	g_array_append_val(module->symbols, copy);
}

void profile_sort(struct profile *profile)
{
	for (uint32_t number = 1; number <= profile->modules->len; number++)
		g_array_sort(((struct module *)profile->modules->pdata[number - 1])->symbols,
			     compare_leading_keys);
	for (size_t i = 0; i < table_kind_count; i++)
		table_sort(profile_table(profile, &table_kinds[i]));
}

struct module *profile_module(const struct profile *profile, uint32_t number)
{
	return number >= 1 && number <= profile->modules->len ? profile->modules->pdata[number - 1]
							      : NULL;
}

const struct symbol *profile_symbol_at(const struct profile *profile, location_t location)
{
	const struct module *module = profile_module(profile, location_module(location));
	uint64_t address = location_address(location);
	size_t rank = module ? array_rank(module->symbols, address) : 0;

	if (rank == 0)
		return NULL;

	const struct symbol *symbol = &g_array_index(module->symbols, struct symbol, rank - 1);
	return address - symbol->address < symbol->size ? symbol : NULL;
}

const struct counted_function *profile_counted(const struct profile *profile, location_t function)
{
	size_t count;

	return table_range(&profile->counted_functions, function, function + 1, &count);
}

bool profile_has_uneven_edges(const struct profile *profile, const struct module *module)
{
	size_t with_edges = 0, uneven = 0;

	table_for_each(const struct counted_function, counted, &profile->counted_functions) {
		if (location_module(counted->function) != module->number ||
		    !counted->exact_edge_captures)
			continue;
		with_edges++;
		uneven += counted->exact_edge_captures < counted->exact_entry_captures;
	}
	return uneven > with_edges / 2;
}

uint64_t profile_cost_ns(const struct profile *profile)
{
	/* The cost of interrupts is a part of that of sampling. */
	static const enum total costs[] = {TOTAL_SAMPLING_COST_NS, TOTAL_BREAKPOINT_COST_NS,
					   TOTAL_PROBE_COST_NS, TOTAL_ALLOCATOR_COST_NS};
	uint64_t ns = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(costs); i++)
		ns = saturating_add(ns, profile->totals[costs[i]]);
	return ns;
}

bool profile_has_kernel_time(const struct profile *profile)
{
	return profile->totals[TOTAL_KERNEL_SAMPLED_CPU_NS] > 0;
}

double profile_kernel_share(const struct profile *profile)
{
	uint64_t all_ns = profile->totals[TOTAL_KERNEL_SAMPLED_CPU_NS];

	return all_ns ? (double)MIN(profile->totals[TOTAL_KERNEL_NS], all_ns) / all_ns : 0;
}

bool profile_has_several_machines(const struct profile *profile)
{
	const struct machine *seen = NULL;

	pointers_for_each(const struct module, module, profile->modules) {
		if (seen && module->machine && module->machine != seen)
			return true;
		seen = seen ?: module->machine;
	}
	return false;
}

bool module_is_file(const struct module *module)
{
	return !g_str_has_prefix(module->id, "jit-") &&
	       !g_str_has_prefix(module->id, WASM_ID_PREFIX);
}

bool module_matches(const char *glob, const char *id, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	return fnmatch(glob, path, 0) == 0 || fnmatch(glob, name, 0) == 0 ||
	       strcmp(glob, path) == 0 || strcmp(glob, name) == 0 ||
	       g_ascii_strcasecmp(glob, id) == 0;
}
