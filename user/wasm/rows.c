#include "wasm/rows.h"

#include "wasm/calls.h"
#include "wasm/space.h"

#define NAME_ID_LENGTH 13
#define MOST_JUMPS 2 /* Between a call and its callee are a jump slot and perhaps a far slot. */

struct rows {
	struct profile *profile;
	const struct space **spaces; /* Indexed by the module number of their generated code. */
	GHashTable *named;	     /* Locations of functions. */
	struct table machine_branches;
};

static char *text_of(struct byte_cursor text)
{
	return text.size > 0 && *text.data ? g_strndup((const char *)text.data, text.size) : NULL;
}

/* Adds it if it is new. 0 if the profile has no room. */
static uint32_t module_number(struct profile *profile, const struct loaded_module *loaded)
{
	struct module *module = g_hash_table_lookup(profile->modules_by_id, loaded->id);

	if (module)
		return module->number;

	g_autofree char *name = loaded->file ? text_of(loaded->file->name) : NULL;
	name = name ?: g_strndup(loaded->id, NAME_ID_LENGTH);
	/* The target chose the name, so it must not pass for a path. */
	module = profile_add_module(profile, loaded->id, g_strdelimit(name, "/", '_'));
	if (!module)
		return 0;
	module->wasm = loaded->file ? g_bytes_ref(loaded->file->bytes) : NULL;
	module->captures = 1;
	module->cpu_ns = profile->totals[TOTAL_CPU_NS];
	module->sampled_ns = profile->sampled_times.rows->len ? module->cpu_ns : 0;
	return module->number;
}

static const struct wasm_function *function_of(const struct loaded_module *loaded, uint32_t index)
{
	return loaded->file ? wasm_module_function(loaded->file, index) : NULL;
}

/* Returns the function's location, and adds its name to the profile. */
static location_t locate(struct rows *rows, const struct loaded_module *loaded, uint32_t index)
{
	uint32_t number = module_number(rows->profile, loaded);
	location_t location = wasm_location(number, index, 0);

	if (!location || !g_hash_table_add(rows->named, GSIZE_TO_POINTER(location)))
		return location;

	const struct wasm_function *function = function_of(loaded, index);
	g_autofree char *name = function ? text_of(function->name) : NULL;
	g_autofree char *made_up = g_strdup_printf("wasm-function[%u]", index);
	const struct symbol symbol = {
		.address = location_address(location),
		.size = function ? function->body.size : WASM_MAX_OFFSET,
		.name = name ?: made_up,
		.flags = name ? 0 : SYMBOL_UNNAMED,
	};
	profile_add_symbol(rows->profile, profile_module(rows->profile, number), &symbol);
	return location;
}

static bool is_declared(const struct loaded_module *loaded, uint32_t index)
{
	return index - loaded->table.imports < loaded->table.functions;
}

/* LOCATION_UNKNOWN unless there is a call at the site. */
static location_t locate_call(struct rows *rows, const struct loaded_module *loaded,
			      struct site site)
{
	const struct wasm_function *function = function_of(loaded, site.function);

	if (!is_declared(loaded, site.function) ||
	    (function && !wasm_is_call_at(function, site.offset)))
		return LOCATION_UNKNOWN;

	location_t start = locate(rows, loaded, site.function);
	return start ? start + site.offset : LOCATION_UNKNOWN;
}

static void add_inlinings(struct rows *rows, const struct known_code *known)
{
	array_for_each(const struct inlining, inlining, known->inlinings) {
		location_t site = locate_call(rows, known->module, inlining->site);

		if (site && is_declared(known->module, inlining->callee))
			table_add(&rows->profile->wasm_inlinings,
				  &(struct wasm_inlining){
					  site, locate(rows, known->module, inlining->callee), 1});
	}
}

static void add_tier(struct rows *rows, location_t function, bool is_optimized, bool is_informed)
{
	if (function)
		table_add(&rows->profile->wasm_tiers,
			  &(struct wasm_tier){function, !is_optimized, is_optimized,
					      is_optimized && is_informed});
}

static void add_space(struct rows *rows, const struct space *space)
{
	pointers_for_each(const struct loaded_module, loaded, space->modules) {
		const struct jump_table *table = &loaded->table;
		const struct wasm_load load = {
			location_make(module_number(rows->profile, loaded), 0),
			space->engine->v8.major,
			space->engine->v8.minor,
			table->imports,
			table->functions,
			1,
		};

		if (load.module)
			table_add(&rows->profile->wasm_loads, &load);
		for (uint32_t i = 0; i < table->functions; i++) {
			if (loaded->entries[i] && !array_find(space->codes, loaded->entries[i]))
				add_tier(rows, locate(rows, loaded, table->imports + i),
					 loaded->looks_optimized[i], false);
		}
	}
	array_for_each(const struct known_code, known, space->codes) {
		add_tier(rows, locate(rows, known->module, known->code.function),
			 known->code.is_optimized,
			 space->engine->profiles_call_indirect && known->positions->len > 0);
		add_inlinings(rows, known);
	}
}

static const struct known_code *code_at(const struct rows *rows, location_t location)
{
	const struct space *space = rows->spaces[location_module(location)];

	return space ? space_code_at(space, location_address(location)) : NULL;
}

/* The function that begins here, or that the jump slot here was seen to lead to. */
static const struct known_code *callee_at(const struct rows *rows, location_t location,
					  unsigned jumps)
{
	const struct known_code *known = code_at(rows, location);
	size_t count = 0;

	if (known)
		return known->code.start == location_address(location) ? known : NULL;

	const struct sampled_branch *onward =
		jumps > 0 && rows->spaces[location_module(location)]
			? table_range(&rows->machine_branches, location, location + 1, &count)
			: NULL;
	for (size_t i = 0; i < count && !known; i++)
		known = callee_at(rows, onward[i].to, jumps - 1);
	return known;
}

/*
 * If the call's site is not known, as that of a tail call never is, this gives the function's
 * start.
 */
static location_t locate_caller(struct rows *rows, const struct known_code *caller,
				const struct sampled_branch *call, bool is_jump)
{
	size_t rank =
		array_rank(caller->positions, location_address(call->from) - caller->code.start);
	location_t site = LOCATION_UNKNOWN;

	if (rank > 0 && !is_jump)
		site = locate_call(
			rows, caller->module,
			g_array_index(caller->positions, struct position, rank - 1).site);
	return site ?: locate(rows, caller->module, caller->code.function);
}

/*
 * Rewrites a call's ends from machine addresses to places in the module. Other branches have no
 * stable place there, and stay as they are.
 */
static void move_call(struct rows *rows, struct sampled_branch *branch)
{
	const struct known_code *caller = code_at(rows, branch->from);
	bool is_call = branch->kind == BRANCH_CALL || branch->kind == BRANCH_INDIRECT_CALL;
	bool is_jump = branch->kind == BRANCH_JUMP || branch->kind == BRANCH_INDIRECT_JUMP;
	const struct known_code *callee =
		is_call || (is_jump && caller) ? callee_at(rows, branch->to, MOST_JUMPS) : NULL;

	if (!callee)
		return;
	if (caller)
		branch->from = locate_caller(rows, caller, branch, is_jump);
	branch->to = locate(rows, callee->module, callee->code.function);
}

/* Leaves the table empty. */
static struct table take_rows(struct table *table)
{
	struct table taken = *table;

	table_init(table, taken.words * sizeof(uint64_t), taken.key_words);
	return taken;
}

static void move_times(struct rows *rows, struct table *table)
{
	struct table times = take_rows(table);

	table_for_each(struct sampled_time, time, &times) {
		const struct known_code *known = code_at(rows, time->at);

		if (known)
			time->at = locate(rows, known->module, known->code.function);
		table_add(table, time);
	}
	table_done(&times);
}

static void move_samples(struct rows *rows)
{
	struct profile *profile = rows->profile;

	move_times(rows, &profile->sampled_times);
	move_times(rows, &profile->kernel_times);
	rows->machine_branches = take_rows(&profile->sampled_branches);
	table_for_each(const struct sampled_branch, branch, &rows->machine_branches) {
		struct sampled_branch moved = *branch;

		move_call(rows, &moved);
		table_add(&profile->sampled_branches, &moved);
	}
	table_done(&rows->machine_branches);
}

void wasm_add_rows(struct profile *profile, GPtrArray *spaces)
{
	g_autofree const struct space **by_module =
		g_new0(const struct space *, profile->modules->len + 1);
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
	struct rows rows = {.profile = profile, .spaces = by_module, .named = named};

	pointers_for_each(const struct space, space, spaces) {
		const struct module *generated =
			space->generated
				? g_hash_table_lookup(profile->modules_by_id, space->generated->id)
				: NULL;

		if (generated)
			by_module[generated->number] = space;
		add_space(&rows, space);
	}
	move_samples(&rows);
}
