#include "profile/merge.h"

#include <string.h>

#include "machine/machine.h"

/*
 * A real name beats a made-up one. Other ties are broken by a fixed order, so that the order of
 * merging does not matter.
 */
static bool is_better_symbol(const struct symbol *a, const struct symbol *b)
{
	if ((a->flags ^ b->flags) & SYMBOL_UNNAMED)
		return b->flags & SYMBOL_UNNAMED;
	if (a->size != b->size)
		return a->size > b->size;
	if (a->flags != b->flags)
		return a->flags < b->flags;
	return strcmp(a->name, b->name) < 0;
}

static void merge_symbol(struct profile *sum, struct symbol *kept, const struct symbol *other)
{
	if (is_better_symbol(other, kept)) {
		kept->size = other->size;
		kept->flags = other->flags;
		kept->name = g_string_chunk_insert(sum->strings, other->name);
	}
	if (strcmp(other->note, kept->note) > 0)
		kept->note = g_string_chunk_insert_const(sum->strings, other->note);
}

static void merge_symbols(struct profile *sum, struct module *module, const struct module *part)
{
	size_t known = module->symbols->len, next = 0;

	array_for_each(const struct symbol, symbol, part->symbols) {
		struct symbol *symbols = (void *)module->symbols->data;

		while (next < known && symbols[next].address < symbol->address)
			next++;
		if (next < known && symbols[next].address == symbol->address)
			merge_symbol(sum, &symbols[next], symbol);
		else
			profile_add_symbol(sum, module, symbol);
	}
	if (module->symbols->len > known)
		g_array_sort(module->symbols, compare_leading_keys);
}

/* Returns the module's number in `sum`. */
static uint32_t merge_module(struct profile *sum, const struct module *part)
{
	struct module *module = profile_add_module(sum, part->id, part->path);

	if (strcmp(part->path, module->path) < 0)
		module->path = g_string_chunk_insert(sum->strings, part->path);
	module->machine = part->machine;
	profile_set_loaded_hash(sum, module, part->loaded_hash);
	profile_add_file_hash(sum, module, part->file_hash);
	module->is_main |= part->is_main;
	module->captures = saturating_add(module->captures, part->captures);
	module->cpu_ns = saturating_add(module->cpu_ns, part->cpu_ns);
	module->sampled_ns = saturating_add(module->sampled_ns, part->sampled_ns);
	if (part->wasm && (!module->wasm || g_bytes_compare(part->wasm, module->wasm) < 0)) {
		g_clear_pointer(&module->wasm, g_bytes_unref);
		module->wasm = g_bytes_ref(part->wasm);
	}
	merge_symbols(sum, module, part);
	return module->number;
}

static void add_counters(uint64_t *sum, const uint64_t *part, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sum[i] = saturating_add(sum[i], part[i]);
}

static void merge_header(struct profile *sum, const struct profile *part)
{
	/* A start time of 0 is unknown, not early. */
	if (part->start_time_ns &&
	    (!sum->start_time_ns || part->start_time_ns < sum->start_time_ns))
		sum->start_time_ns = part->start_time_ns;
	sum->end_time_ns = MAX(sum->end_time_ns, part->end_time_ns);
	for (unsigned i = 0; i < part->commands->len; i++)
		profile_add_command(sum, part->commands->pdata[i]);
	add_counters(sum->totals, part->totals, TOTAL_COUNT);
	add_counters(sum->losses, part->losses, LOSS_COUNT);
	add_counters(sum->stops, part->stops, STOP_REASON_COUNT);
}

/* `numbers` gives each module's new number by its old one. */
static void renumber_row(uint64_t *row, const struct table_kind *kind, const uint32_t *numbers)
{
	for (unsigned word = 0; word < kind->location_words; word++)
		row[word] = location_make(numbers[location_module(row[word])],
					  location_address(row[word]));
}

/* `numbers` is NULL if the modules keep their numbers. */
static void merge_table(struct profile *sum, const struct profile *part,
			const struct table_kind *kind, const uint32_t *numbers)
{
	const struct table *from = profile_table(part, kind);
	g_autofree uint64_t *renumbered = NULL;

	if (from->rows->len == 0)
		return;
	if (numbers) {
		renumbered = g_memdup2(from->rows->data,
				       sizeof(uint64_t) * from->words * from->rows->len);
		for (size_t i = 0; i < from->rows->len; i++)
			renumber_row(renumbered + i * from->words, kind, numbers);
	}
	table_add_rows(profile_table(sum, kind), renumbered ?: table_row(from, 0), from->rows->len);
}

static bool has_room(const struct profile *sum, const struct profile *part)
{
	size_t modules = sum->modules->len;

	for (unsigned i = 0; i < part->modules->len; i++) {
		const struct module *module = part->modules->pdata[i];

		modules += !g_hash_table_contains(sum->modules_by_id, module->id);
	}
	return modules <= MAX_MODULES;
}

/* Only a build id that was set by hand can be the same on two machines. */
static bool check_machines(const struct profile *sum, const struct profile *part, GError **error)
{
	pointers_for_each(const struct module, module, part->modules) {
		const struct module *same = g_hash_table_lookup(sum->modules_by_id, module->id);

		if (same && same->machine != module->machine)
			return fail(error,
				    "the %s and %s builds of %s have the same build id; merge each "
				    "machine's profiles apart, and link with -Wl,--build-id=sha1",
				    same->machine->name, module->machine->name, module->path);
	}
	return true;
}

bool profile_merge(struct profile *sum, const struct profile *part, GError **error)
{
	if (!has_room(sum, part))
		return fail(error, "a profile holds at most %d modules; merge fewer builds at once",
			    MAX_MODULES);
	if (!check_machines(sum, part, error))
		return false;

	g_autofree uint32_t *numbers = g_new0(uint32_t, part->modules->len + 1);
	bool keeps_numbers = true;

	merge_header(sum, part);
	for (unsigned i = 0; i < part->modules->len; i++) {
		numbers[i + 1] = merge_module(sum, part->modules->pdata[i]);
		keeps_numbers &= numbers[i + 1] == i + 1;
	}
	for (size_t i = 0; i < table_kind_count; i++)
		merge_table(sum, part, &table_kinds[i], keeps_numbers ? NULL : numbers);
	return true;
}

struct profile *profile_copy(const struct profile *profile)
{
	struct profile *copy = profile_new();

	merge_header(copy, profile);
	pointers_for_each(const struct module, module, profile->modules)
		merge_module(copy, module);
	for (size_t i = 0; i < table_kind_count; i++) {
		const GArray *rows = profile_table(profile, &table_kinds[i])->rows;

		g_array_append_vals(profile_table(copy, &table_kinds[i])->rows, rows->data,
				    rows->len);
	}
	return copy;
}

static int compare_module_ids(const void *a, const void *b)
{
	const struct module *const *left = a, *const *right = b;

	return strcmp((*left)->id, (*right)->id);
}

void profile_canonicalize(struct profile *profile)
{
	g_autofree uint32_t *numbers = g_new0(uint32_t, profile->modules->len + 1);

	g_ptr_array_sort(profile->modules, compare_module_ids);
	for (unsigned i = 0; i < profile->modules->len; i++) {
		struct module *module = profile->modules->pdata[i];

		numbers[module->number] = i + 1;
		module->number = i + 1;
	}
	for (size_t i = 0; i < table_kind_count; i++) {
		const struct table *table = profile_table(profile, &table_kinds[i]);

		for (size_t row = 0; row < table->rows->len; row++)
			renumber_row(table_row(table, row), &table_kinds[i], numbers);
	}
	profile_sort(profile);
}
