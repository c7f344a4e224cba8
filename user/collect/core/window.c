#include "collect/core/window.h"

#include "base/units.h"
#include "binary/code_marks.h"
#include "profile/merge.h"
#include "target/launcher.h"
#include "target/perf_map.h"

void window_restart(struct window *window, uint64_t cpu_ns)
{
	window->started_ns = clock_ns(CLOCK_MONOTONIC);
	window->cpu_at_start = cpu_ns;
	window->profile->start_time_ns = clock_ns(CLOCK_REALTIME);
}

struct window *window_new(uint64_t cpu_ns)
{
	struct window *window = g_new(struct window, 1);

	*window = (struct window){
		.profile = profile_new(),
		.images = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref),
		.files = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref),
		.inode_keys = g_hash_table_new(g_str_hash, g_str_equal),
		.notes = g_hash_table_new(NULL, NULL),
		.mentioned = g_hash_table_new(NULL, NULL),
		.scanned_rows = g_new0(size_t, table_kind_count),
	};
	window_restart(window, cpu_ns);
	return window;
}

void window_free(struct window *window)
{
	g_clear_pointer(&window->profile, profile_free);
	g_ptr_array_unref(window->images);
	g_ptr_array_unref(window->files);
	g_hash_table_unref(window->inode_keys);
	g_hash_table_unref(window->notes);
	g_hash_table_unref(window->mentioned);
	g_free(window->scanned_rows);
	g_free(window);
}

static void copy_note(void *function, void *note, void *copy)
{
	window_add_note(copy, GPOINTER_TO_SIZE(function), note);
}

static void scan_new_rows(struct window *window, size_t kind)
{
	const struct table *table = profile_table(window->profile, &table_kinds[kind]);

	for (size_t *row = &window->scanned_rows[kind]; *row < table->rows->len; ++*row) {
		for (unsigned word = 0; word < table_kinds[kind].location_words; word++) {
			location_t location = table_row(table, *row)[word];
			struct binary *binary = window_binary(location_module(location), window);
			const struct function *function =
				binary ? binary_function_at(binary, location_address(location))
				       : NULL;

			if (function)
				g_hash_table_insert(window->mentioned, (void *)function,
						    GSIZE_TO_POINTER(location));
		}
	}
}

struct window *window_copy(struct window *window)
{
	struct window *copy = window_new(window->cpu_at_start);

	for (size_t kind = 0; kind < table_kind_count; kind++) {
		scan_new_rows(window, kind);
		copy->scanned_rows[kind] = window->scanned_rows[kind];
	}
	g_hash_table_unref(copy->mentioned);
	copy->mentioned = g_hash_table_ref(window->mentioned);
	copy->is_copy = true;
	profile_sort(window->profile);
	profile_free(copy->profile);
	copy->profile = profile_copy(window->profile);
	copy->started_ns = window->started_ns;
	pointers_for_each(struct image, image, window->images)
		g_ptr_array_add(copy->images, image_ref(image));
	g_hash_table_foreach(window->notes, copy_note, copy);
	return copy;
}

/* Containers of one image see the same file through different mounts, and count as one here. */
static void add_file(struct window *window, struct image *image)
{
	if (!image->inode_key || g_hash_table_contains(window->inode_keys, image->inode_key))
		return;
	g_hash_table_add(window->inode_keys, image->inode_key);
	g_ptr_array_add(window->files, image_ref(image));
}

uint32_t window_module(struct window *window, struct image *image)
{
	if (image == window->last_image)
		return window->last_module;

	struct module *module = profile_add_module(window->profile, image->id, image->path);
	if (!module)
		return 0;
	if (image->binary)
		profile_set_loaded_hash(window->profile, module, binary_loaded_hash(image->binary));
	if (module->number > window->images->len)
		g_ptr_array_add(window->images, image_ref(image));
	add_file(window, image);
	/*
	 * The cache points to the window's own image, because the caller's may be freed, and its
	 * address reused.
	 */
	window->last_image = window->images->pdata[module->number - 1];
	return window->last_module = module->number;
}

void window_add_process(struct window *window, const char *name, GArray *mappings)
{
	if (name)
		profile_add_command(window->profile, name);
	if (!mappings)
		return;
	array_for_each(const struct mapping, mapping, mappings) {
		struct module *module =
			profile_module(window->profile, window_module(window, mapping->image));

		if (module)
			module->is_main |= mapping->is_main;
	}
}

location_t window_locate(struct window *window, const struct mapping *mapping, uint64_t address)
{
	if (!mapping)
		return LOCATION_UNKNOWN;

	struct binary *binary = mapping->image->binary;
	address -= mapping->bias;
	return location_make(window_module(window, mapping->image),
			     binary ? binary_skip_veneers(binary, address) : address);
}

struct binary *window_binary(uint32_t module, void *window)
{
	const GPtrArray *images = ((struct window *)window)->images;

	return module && module <= images->len ? ((struct image *)images->pdata[module - 1])->binary
					       : NULL;
}

void window_add_note(struct window *window, location_t function, const char *note)
{
	g_hash_table_insert(window->notes, GSIZE_TO_POINTER(function),
			    g_string_chunk_insert_const(window->profile->strings, note));
}

struct naming {
	struct window *window;
	GHashTable *named;	     /* Of struct function. */
	struct perf_map **perf_maps; /* By module number, read on first use. */
	location_t last_start, last_end;
};

static const struct function *function_at(struct naming *naming, location_t location)
{
	uint32_t module = location_module(location);
	const struct image *image = naming->window->images->pdata[module - 1];

	if (image->binary)
		return binary_function_at(image->binary, location_address(location));
	if (!naming->perf_maps[module])
		naming->perf_maps[module] = perf_map_read(image);
	return perf_map_function_at(naming->perf_maps[module], location_address(location));
}

static void name_function_at(struct naming *naming, location_t location)
{
	struct profile *profile = naming->window->profile;
	uint32_t module = location_module(location);

	if (!module || module > naming->window->images->len ||
	    (location >= naming->last_start && location < naming->last_end))
		return;

	const struct function *function = function_at(naming, location);
	if (!function)
		return;
	naming->last_start = location_make(module, function->address);
	naming->last_end = naming->last_start + function->size;
	if (!g_hash_table_add(naming->named, (void *)function))
		return;

	const struct symbol symbol = {
		.address = function->address,
		.size = function->size,
		.name = function->name,
		.note = g_hash_table_lookup(naming->window->notes,
					    GSIZE_TO_POINTER(naming->last_start))
				?: "",
		.flags = (function->is_cold_part ? SYMBOL_COLD_PART : 0) |
			 (function->is_plt_stub ? SYMBOL_PLT_STUB : 0) |
			 (function->is_unnamed ? SYMBOL_UNNAMED : 0),
	};
	profile_add_symbol(profile, profile_module(profile, module), &symbol);
}

static void name_noted_function(void *location, void *note G_GNUC_UNUSED, void *naming)
{
	name_function_at(naming, GPOINTER_TO_SIZE(location));
}

static void name_mentioned_function(void *function G_GNUC_UNUSED, void *location, void *naming)
{
	name_function_at(naming, GPOINTER_TO_SIZE(location));
}

/* Goes through one column at a time, since neighbouring rows are mostly in the same function. */
static void name_column(struct naming *naming, size_t kind, unsigned word)
{
	struct window *window = naming->window;
	const struct table *table = profile_table(window->profile, &table_kinds[kind]);
	size_t scanned = window->is_copy ? window->scanned_rows[kind] : 0;

	for (size_t row = 0; row < table->rows->len; row++) {
		location_t location = table_row(table, row)[word];

		/*
		 * Generated code is looked up again each time, because its names can appear after
		 * its samples, and can change.
		 */
		if (row >= scanned || !window_binary(location_module(location), window))
			name_function_at(naming, location);
	}
}

static void name_functions(struct window *window)
{
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
	g_autofree struct perf_map **perf_maps = g_new0(struct perf_map *, window->images->len + 1);
	struct naming naming = {.window = window, .named = named, .perf_maps = perf_maps};

	for (size_t kind = 0; kind < table_kind_count; kind++) {
		for (unsigned word = 0; word < table_kinds[kind].location_words; word++)
			name_column(&naming, kind, word);
	}
	g_hash_table_foreach(window->mentioned, name_mentioned_function, &naming);
	g_hash_table_foreach(window->notes, name_noted_function, &naming);
	for (size_t module = 1; module <= window->images->len; module++)
		g_clear_pointer(&perf_maps[module], perf_map_free);
}

/*
 * A shell or `timeout` that started the real program is not what the user wants as the main module.
 */
static void demote_launchers(struct profile *profile)
{
	bool has_program = false;

	pointers_for_each(const struct module, module, profile->modules)
		has_program |= module->is_main && !is_launcher(module->path);
	pointers_for_each(struct module, module, profile->modules) {
		if (has_program && is_launcher(module->path))
			module->is_main = false;
	}
}

struct profile *window_close(struct window *window, const struct window *next, bool was_sampled)
{
	struct profile *profile = window->profile;

	profile->totals[TOTAL_CAPTURES] = 1;
	profile->totals[TOTAL_WALL_NS] = next->started_ns - window->started_ns;
	profile->totals[TOTAL_CPU_NS] = next->cpu_at_start - window->cpu_at_start;
	profile->end_time_ns = MAX(next->profile->start_time_ns, profile->start_time_ns);
	pointers_for_each(struct module, module, profile->modules) {
		module->captures = 1;
		module->cpu_ns = profile->totals[TOTAL_CPU_NS];
		module->sampled_ns = was_sampled ? module->cpu_ns : 0;
	}
	demote_launchers(profile);
	name_functions(window);
	window->profile = NULL;
	window_free(window);
	profile_sort(profile);
	return profile;
}
