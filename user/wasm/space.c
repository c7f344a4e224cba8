#include "wasm/space.h"

#include "base/log.h"
#include "profile/wasm.h"
#include "wasm/slots.h"

static void loaded_module_free(void *data)
{
	struct loaded_module *module = data;

	g_free(module->id);
	g_free(module->entries);
	g_free(module->looks_optimized);
	g_free(module);
}

static void known_code_clear(void *data)
{
	struct known_code *known = data;

	g_array_unref(known->positions);
	g_array_unref(known->inlinings);
}

struct space *space_new(pid_t pid, const struct engine *engine)
{
	struct space *space = g_new(struct space, 1);

	*space = (struct space){
		.pid = pid,
		.engine = engine,
		.memory = memory_open(pid),
		.modules = g_ptr_array_new_with_free_func(loaded_module_free),
		.codes = array_new(struct known_code),
	};
	g_array_set_clear_func(space->codes, known_code_clear);
	return space;
}

void space_free(struct space *space)
{
	g_clear_pointer(&space->generated, image_unref);
	g_clear_pointer(&space->memory, memory_free);
	g_ptr_array_unref(space->modules);
	g_array_unref(space->codes);
	g_free(space);
}

bool space_is_alive(struct space *space)
{
	if (space->memory && !memory_is_alive(space->memory))
		g_clear_pointer(&space->memory, memory_free);
	return space->memory;
}

static GArray *read_regions(struct space *space)
{
	return space_is_alive(space) ? memory_regions(space->memory) : NULL;
}

static bool has_code_moved(struct space *space, GArray *regions)
{
	uint64_t before = space->code_checksum;

	space->code_checksum = 0;
	array_for_each(const struct region, region, regions) {
		if (region->is_code)
			space->code_checksum += region->start + 3 * region->end;
	}
	return space->code_checksum != before;
}

static void add_module(struct space *space, const struct jump_table *table)
{
	if (space->modules->len == MAX_LOADED_MODULES) {
		if (!space->is_full)
			log_warning("a process has loaded more than %d WebAssembly modules; "
				    "leaving out the rest",
				    MAX_LOADED_MODULES);
		space->is_full = true;
		return;
	}

	struct loaded_module *module = g_new(struct loaded_module, 1);
	*module = (struct loaded_module){
		.table = *table,
		.id = g_strdup_printf(WASM_ID_PREFIX "%08x%08x", g_random_int(), g_random_int()),
		.entries = g_new0(uint64_t, table->functions),
		.looks_optimized = g_new0(bool, table->functions),
	};
	g_ptr_array_add(space->modules, module);
	space->has_new_code = true;
}

static void read_entries(struct space *space, struct loaded_module *module)
{
	uint32_t count = module->table.functions;
	g_autofree uint64_t *before = g_memdup2(module->entries, count * sizeof(*before));

	jump_table_read(&module->table, space->memory, space->engine, module->entries);
	for (uint32_t i = 0; i < count; i++) {
		if (module->entries[i] == before[i])
			continue;
		module->looks_optimized[i] =
			code_looks_optimized(space->memory, module->entries[i]);
		space->has_new_code = true;
	}
}

/*
 * A table that was read while V8 was still writing its stubs seemed to have fewer functions, and so
 * a later start. Such modules are dropped.
 */
static void forget_half_made(struct space *space, GArray *tables)
{
	for (size_t i = space->modules->len; i-- > 0;) {
		const struct loaded_module *module = space->modules->pdata[i];
		size_t rank = array_rank(tables, module->table.address);
		const struct jump_table *table =
			rank ? &g_array_index(tables, struct jump_table, rank - 1) : NULL;

		if (table && !module->owner && table->far_table == module->table.far_table &&
		    table->functions > module->table.functions)
			g_ptr_array_remove_index(space->modules, i);
	}
}

bool space_read_tables(struct space *space)
{
	g_autoptr(GArray) regions = read_regions(space);

	if (!regions)
		return false;

	g_autoptr(GArray) tables = jump_table_find_all(space->memory, regions, space->engine);
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	forget_half_made(space, tables);
	pointers_for_each(struct loaded_module, module, space->modules) {
		const struct jump_table *table = array_find(tables, module->table.address);

		module->is_gone |= !table || memcmp(table, &module->table, sizeof(*table)) != 0;
		if (!module->is_gone)
			g_hash_table_add(known, (void *)table);
	}
	array_for_each(const struct jump_table, table, tables) {
		if (!g_hash_table_contains(known, table))
			add_module(space, table);
	}
	pointers_for_each(struct loaded_module, module, space->modules) {
		if (!module->is_gone)
			read_entries(space, module);
	}
	return has_code_moved(space, regions);
}

static void find_file(const struct space *space, struct loaded_module *module, GArray *regions,
		      struct wasm_files *files)
{
	g_autoptr(GBytes) bytes =
		owner_read_file(module->owner, space->memory, regions, WASM_FILES_LIMIT);
	g_autofree char *id = bytes ? wasm_module_id(bytes) : NULL;
	struct wasm_module *file = id ? g_hash_table_lookup(files->by_id, id) : NULL;

	if (!file && bytes && g_bytes_get_size(bytes) <= files->room) {
		file = wasm_module_parse(bytes, NULL);
		if (file) {
			g_hash_table_insert(files->by_id, g_strdup(id), file);
			files->room -= g_bytes_get_size(bytes);
		}
	}
	if (file && file->imports == module->table.imports &&
	    file->functions->len == module->table.functions) {
		module->file = file;
		g_free(module->id);
		module->id = g_steal_pointer(&id);
	}
}

static void add_codes(struct space *space, GArray *codes, GHashTable *by_owner)
{
	g_autoptr(GArray) added = array_new(struct known_code);
	uint64_t last_end = 0;

	array_for_each(const struct code, code, codes) {
		struct loaded_module *module =
			g_hash_table_lookup(by_owner, GSIZE_TO_POINTER(code->owner));

		if (!module || code->function - module->table.imports >= module->table.functions ||
		    code->start < last_end || array_find(space->codes, code->start))
			continue;

		const struct known_code known = {*code, module, array_new(struct position),
						 array_new(struct inlining)};
		code_read_tables(code, space->memory, space->engine, known.positions,
				 known.inlinings);
		g_array_append_val(added, known);
		last_end = code->start + code->size;
	}
	g_array_append_vals(space->codes, added->data, added->len);
	g_array_sort(space->codes, compare_leading_keys);
}

static void search_heap(struct space *space, struct wasm_files *files, GArray *regions,
			bool is_thorough)
{
	g_autoptr(GArray) codes = codes_find(space->memory, regions, space->engine, is_thorough);
	g_autoptr(GHashTable) by_owner = g_hash_table_new(NULL, NULL);

	pointers_for_each(struct loaded_module, module, space->modules) {
		if (module->is_gone)
			continue;
		module->owner = module->owner ?: jump_table_owner(&module->table, codes);
		if (module->owner && !module->file)
			find_file(space, module, regions, files);
		if (module->owner)
			g_hash_table_insert(by_owner, GSIZE_TO_POINTER(module->owner), module);
	}
	add_codes(space, codes, by_owner);
}

static bool is_explained(const struct space *space, const struct loaded_module *module)
{
	for (uint32_t i = 0; i < module->table.functions; i++) {
		if (module->entries[i] && !array_find(space->codes, module->entries[i]))
			return false;
	}
	return module->owner;
}

void space_read_heap(struct space *space, struct wasm_files *files)
{
	g_autoptr(GArray) regions = read_regions(space);

	space->has_new_code = false;
	if (!regions)
		return;
	search_heap(space, files, regions, false);
	pointers_for_each(const struct loaded_module, module, space->modules) {
		/* Search all memory, as the process may use an allocator other than glibc's. */
		if (!module->is_gone && !is_explained(space, module)) {
			search_heap(space, files, regions, true);
			return;
		}
	}
}

const struct known_code *space_code_at(const struct space *space, uint64_t address)
{
	size_t rank = array_rank(space->codes, address);
	const struct known_code *known =
		rank ? &g_array_index(space->codes, struct known_code, rank - 1) : NULL;

	return known && address - known->code.start < known->code.size ? known : NULL;
}
