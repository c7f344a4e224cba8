/*
 * A probe on a return instruction is single-stepped on x86-64, at several times the cost of a
 * branch, and is refused on arm64 if the return authenticates its address. So the probe goes
 * earlier, on the last branch if possible, and reads the result from wherever the remaining
 * instructions will take it.
 */
#include "collect/heap/sites.h"

#include "binary/effects.h"
#include "binary/probe_limits.h"
#include "binary/traced_code.h"
#include "collect/heap/allocators.h"
#include "machine/effects.h"

/* Far more than the paths to any allocator's returns have. */
#define MAX_EXPLORED_RUNS 20000

/* A straight run of code still to be explored. */
struct run {
	uint64_t address;
	const struct instruction *branch; /* The one that leads here, or NULL. */
	bool is_taken;
};

struct planner {
	struct binary *binary;
	const struct machine_effects *effects;
	GArray *sites;
	GHashTable *allocators; /* From a struct function to its arguments. */
	GHashTable *graphs;	/* By struct function. */
	/* The branches of the current allocator whose successors are queued. */
	GHashTable *explored;
	GArray *runs;
	bool needs_memory; /* The result is stored through a pointer, perhaps only at the end. */
};

static const struct cfg *graph_at(struct planner *planner, uint64_t address)
{
	const struct function *function = binary_any_function_at(planner->binary, address);

	if (function && !g_hash_table_contains(planner->graphs, function))
		g_hash_table_insert(planner->graphs, (void *)function,
				    cfg_build_for_probes(planner->binary, function));
	return g_hash_table_lookup(planner->graphs, function);
}

static struct allocator_site *site_on(struct planner *planner,
				      const struct instruction *instruction)
{
	struct allocator_site site = {.address = instruction->address};

	array_for_each(struct allocator_site, known, planner->sites) {
		if (known->address == site.address)
			return known;
	}
	site.is_conditional = instruction->transfer == TRANSFER_CONDITIONAL;
	site.condition = instruction_condition(planner->binary, instruction);
	g_array_append_val(planner->sites, site);
	return &g_array_index(planner->sites, struct allocator_site, planner->sites->len - 1);
}

static void add_result(struct planner *planner, const struct instruction *place, bool is_taken,
		       struct probe_operand result)
{
	struct allocator_site *site = site_on(planner, place);

	is_taken &= site->is_conditional;
	site->has_result[is_taken] = true;
	site->results[is_taken] = result;
}

/* Whether the probe for a result may go before the instruction, given the best place so far. */
static bool may_move_before(struct planner *planner, const struct instruction *instruction,
			    const struct instruction *best)
{
	struct probe_operand any_memory = {
		.base = OPERAND_NO_REGISTER, .index = OPERAND_NO_REGISTER, .is_memory = true};

	if (!planner->needs_memory)
		return best->probe_cost != PROBE_EMULATED;
	return best->probe_cost == PROBE_NEVER &&
	       instruction_trace_back(planner->binary, instruction, &any_memory);
}

/* Places the probe that reads the result, for a run from `first` to the return at `last`. */
static void add_exit(struct planner *planner, const struct run *run,
		     const struct instruction *first, const struct instruction *last)
{
	struct probe_operand operand = {.base = planner->effects->returned_value,
					.index = OPERAND_NO_REGISTER};
	struct probe_operand best_operand = operand;
	const struct instruction *best = last, *place = last;

	while (place > first && may_move_before(planner, place - 1, best) &&
	       instruction_trace_back(planner->binary, place - 1, &operand)) {
		if ((--place)->probe_cost <= best->probe_cost) {
			best = place;
			best_operand = operand;
		}
	}

	bool has_reached_branch =
		place == first &&
		(planner->needs_memory ? first == last && last->probe_cost == PROBE_NEVER
				       : best->probe_cost != PROBE_EMULATED);
	/*
	 * If the result is a constant, as on a failure, probe the run itself: a probe on the branch
	 * to it would also be hit by every success.
	 */
	if (has_reached_branch && operand.base == OPERAND_NO_REGISTER &&
	    first->probe_cost != PROBE_NEVER)
		add_result(planner, first, false, operand);
	else if (has_reached_branch && run->branch && run->branch->probe_cost == PROBE_EMULATED)
		add_result(planner, run->branch, run->is_taken, operand);
	else if (best->probe_cost != PROBE_NEVER)
		add_result(planner, best, false, best_operand);
}

/*
 * calloc often ends in a jump to memset, and realloc to memcpy. Both return their first argument.
 */
static bool returns_first_argument(struct planner *planner, const struct function *target)
{
	const char *name = target->name;

	if (!target->is_plt_stub)
		return g_strv_contains((const char *[]){"memset", "memcpy", "memmove", NULL}, name);
	if (g_str_has_prefix(name, IFUNC_STUB_PREFIX)) {
		const struct function *resolver = binary_function_at(
			planner->binary,
			g_ascii_strtoull(name + strlen(IFUNC_STUB_PREFIX), NULL, 16));

		name = resolver ? resolver->name : "";
	}
	return strstr(name, "memset") || strstr(name, "memcpy") || strstr(name, "memmove");
}

static void queue(struct planner *planner, uint64_t address, const struct instruction *branch,
		  bool is_taken)
{
	if (planner->runs->len < MAX_EXPLORED_RUNS)
		g_array_append_val(planner->runs, ((struct run){address, branch, is_taken}));
}

static void follow_jump(struct planner *planner, const struct instruction *jump)
{
	const struct function *target = binary_any_function_at(planner->binary, jump->target);
	const struct function *behind = binary_function_behind(planner->binary, target);

	if (!target || g_hash_table_contains(planner->allocators, behind) ||
	    (target->address == jump->target && g_hash_table_contains(planner->allocators, target)))
		return;
	if (jump->probe_cost != PROBE_NEVER && target->address == jump->target &&
	    returns_first_argument(planner, target))
		add_result(planner, jump, true,
			   (struct probe_operand){.base = planner->effects->arguments[0],
						  .index = OPERAND_NO_REGISTER});
	else if (!target->is_plt_stub)
		queue(planner, jump->target, jump, true);
	else if (behind)
		queue(planner, behind->address, NULL, false);
}

static void explore(struct planner *planner, struct run run)
{
	const struct cfg *cfg = graph_at(planner, run.address);
	const struct instruction *first = cfg ? cfg_instruction_at(cfg, run.address) : NULL;
	const struct instruction *last = first;

	if (!first || !cfg_block(cfg, cfg_block_at(cfg, run.address))->is_reached)
		return;
	while (last->transfer == TRANSFER_NONE) {
		if (++last == cfg_instruction(cfg, cfg->instructions->len))
			return;
	}
	if (last->transfer == TRANSFER_RETURN)
		add_exit(planner, &run, first, last);
	if (!g_hash_table_add(planner->explored, (void *)last))
		return;
	if (instruction_runs_on(last) &&
	    function_covers(cfg->function, last->address + last->length))
		queue(planner, last->address + last->length,
		      instruction_is_call(last) ? NULL : last, false);
	if (instruction_is_direct_jump(last))
		follow_jump(planner, last);
	if (last->transfer != TRANSFER_INDIRECT_JUMP)
		return;
	for_each_edge_of(i, cfg_block(cfg, cfg_block_at(cfg, last->address)))
		queue(planner, cfg_edge(cfg, i)->to, NULL, false);
}

static bool keeps_arguments(struct planner *planner, const struct instruction *instruction,
			    const struct allocator_arguments *arguments)
{
	const uint8_t used[] = {arguments->freed, arguments->size, arguments->count,
				arguments->result_pointer};

	for (size_t i = 0; i < G_N_ELEMENTS(used); i++) {
		if (instruction_writes(planner->binary, instruction, used[i]))
			return false;
	}
	return true;
}

/* Probes the cheapest instruction that runs once for each call, while the arguments are intact. */
static bool add_entry(struct planner *planner, const struct function *function,
		      const struct allocator_arguments *arguments)
{
	const struct cfg *cfg = graph_at(planner, function->address);

	if (cfg->blocks->len == 0)
		return false;

	const struct instruction *best = cfg_instruction(cfg, 0);
	for (const struct instruction *place = best;
	     place < cfg_last_instruction(cfg, cfg_block(cfg, 0)) &&
	     place->transfer == TRANSFER_NONE && keeps_arguments(planner, place, arguments);) {
		if ((++place)->probe_cost < best->probe_cost)
			best = place;
	}
	if (best->probe_cost == PROBE_NEVER)
		return false;

	struct allocator_site *site = site_on(planner, best);
	site->is_entry = true;
	site->arguments = *arguments;
	return true;
}

static uint8_t register_of(const struct planner *planner, uint8_t position)
{
	return position == OPERAND_NO_REGISTER ? position : planner->effects->arguments[position];
}

static void plan_allocator(void *function, void *arguments, void *data)
{
	struct planner *planner = data;
	const struct allocator_arguments *positions = arguments;
	const struct allocator_arguments used = {register_of(planner, positions->freed),
						 register_of(planner, positions->size),
						 register_of(planner, positions->count),
						 register_of(planner, positions->result_pointer)};

	if (!add_entry(planner, function, &used) || used.size == OPERAND_NO_REGISTER)
		return;
	planner->needs_memory = used.result_pointer != OPERAND_NO_REGISTER;
	g_hash_table_remove_all(planner->explored);
	g_array_set_size(planner->runs, 0);
	queue(planner, ((struct function *)function)->address, NULL, false);
	for (unsigned i = 0; i < planner->runs->len; i++)
		explore(planner, g_array_index(planner->runs, struct run, i));
}

static void add_if_allocator(const char *name, const struct function *function, void *allocators)
{
	const struct allocator_arguments *arguments = allocator_named(name);

	if (arguments && !function->is_plt_stub && !function->is_cold_part)
		g_hash_table_insert(allocators, (void *)function, (void *)arguments);
}

GArray *allocator_sites(struct binary *binary)
{
	g_autoptr(GHashTable) allocators = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) explored = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) graphs =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cfg_free);
	g_autoptr(GArray) runs = array_new(struct run);
	struct planner planner = {binary,
				  binary_machine(binary)->effects,
				  array_new(struct allocator_site),
				  allocators,
				  graphs,
				  explored,
				  runs,
				  false};

	if (defines_malloc(binary))
		binary_visit_names(binary, add_if_allocator, allocators);
	g_hash_table_foreach(allocators, plan_allocator, &planner);
	g_array_sort(planner.sites, compare_leading_keys);
	return planner.sites;
}
