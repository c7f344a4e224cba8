#include "formats/ctxprof/code.h"

#include "flow/infer.h"
#include "formats/llvm_names.h"

/* Returns the function that a PLT stub leads to, or NULL if that is in another file. */
static const struct function *past_stub(const struct program *program,
					const struct function *function)
{
	if (!function || !function->is_plt_stub)
		return function;

	g_autofree char *name = g_strndup(function->name, strcspn(function->name, "@"));

	return g_hash_table_lookup(program->functions_by_name, name);
}

static bool is_always_counted(const struct program *program, const struct function *function)
{
	const struct module *module = flow_module(program->flow);
	const struct counted_function *counted = profile_counted(
		flow_profile(program->flow), location_make(module->number, function->address));

	return counted && counted->exact_caller_captures == module->captures;
}

static struct insn make_insn(const struct program *program, const struct function *part,
			     const struct instruction *instruction)
{
	struct insn insn = {.address = instruction->address,
			    .site = NO_SITE,
			    .length = instruction->length,
			    .transfer = instruction->transfer,
			    .is_nop = instruction->is_nop};
	const struct function *named =
		instruction->target
			? binary_function_at(flow_binary(program->flow), instruction->target)
			: NULL;
	bool leaves = named && named != part && !named->is_cold_part &&
		      (named->address == instruction->target || named->is_plt_stub);

	if (leaves || instruction_is_call(instruction) ||
	    instruction->transfer == TRANSFER_INDIRECT_JUMP) {
		insn.site = 0;
		insn.named = named;
		insn.target = past_stub(program, named);
	}
	return insn;
}

/* For each block, whether it can run without an exception. To be freed. */
static bool *find_ordinary_blocks(const struct cfg *cfg)
{
	bool *is_ordinary = g_new0(bool, cfg->blocks->len + 1);
	g_autoptr(GArray) reached = array_new(uint32_t);

	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		const struct block *block = cfg_block(cfg, i);

		is_ordinary[i] = !block->is_landing_pad && (block->is_entry || !block->is_reached);
		if (is_ordinary[i] && block->is_entry)
			g_array_append_val(reached, i);
	}
	for (guint next = 0; next < reached->len; next++) {
		for_each_edge_of(i, cfg_block(cfg, g_array_index(reached, uint32_t, next))) {
			uint32_t to = cfg_edge(cfg, i)->to_block;

			if (to != NO_BLOCK && !is_ordinary[to] &&
			    !cfg_block(cfg, to)->is_landing_pad) {
				is_ordinary[to] = true;
				g_array_append_val(reached, to);
			}
		}
	}
	return is_ordinary;
}

static void add_insns(const struct program *program, struct code *code,
		      const struct function_flow *counts)
{
	bool is_exact = flow_has_exact_blocks(program->flow, counts->function);
	g_autofree bool *is_ordinary = find_ordinary_blocks(counts->cfg);

	for (uint32_t index = 0; index < counts->cfg->blocks->len; index++) {
		const struct block *block = cfg_block(counts->cfg, index);

		for (uint32_t i = block->first_instruction;
		     i < block->first_instruction + block->instruction_count; i++) {
			struct insn insn = make_insn(program, counts->function,
						     cfg_instruction(counts->cfg, i));

			insn.block = block->address;
			insn.is_exceptional = !is_ordinary[index];
			if (code->has_blocks)
				insn.count = is_exact ? counts->instruction_counts[i]
						      : counts->block_counts[index];
			else if (!insn.target || !is_always_counted(program, insn.target))
				insn.count = COUNT_UNKNOWN;
			g_array_append_val(code->insns, insn);
		}
	}
}

static void add_part(struct program *program, struct code *code, const struct function *part,
		     GArray *calls)
{
	owned(function_flow) counts = function_flow_new(program->flow, part);

	g_hash_table_insert(program->codes_by_part, (void *)part, code);
	if (part == code->function)
		code->has_guessed_entries = !counts->entries;
	if (counts->source == FLOW_SAMPLED)
		function_flow_infer(program->flow, counts, UNSEEN_IF_LIKELY);
	if (part == code->function) {
		code->has_run = counts->source != FLOW_UNSEEN;
		code->has_blocks = counts->source >= FLOW_SAMPLED;
		code->entries = code->unclaimed_entries = counts->entries;
	}
	add_insns(program, code, counts);
	g_array_append_vals(calls, counts->calls->data, counts->calls->len);
	if (part != code->function)
		return;
	array_for_each(const struct edge, edge, counts->cfg->edges) {
		const struct function *to =
			edge->to_block == NO_BLOCK
				? binary_function_at(flow_binary(program->flow), edge->to)
				: NULL;

		if (to && to->is_cold_part && !g_hash_table_contains(program->codes_by_part, to))
			add_part(program, code, to, calls);
	}
}

static void add_calls(const struct program *program, struct code *code, GArray *calls)
{
	g_autofree bool *is_seen = g_new0(bool, code->insns->len);

	array_for_each(const struct flow_call, seen, calls) {
		struct insn *insn = code_insn_at(code, seen->site);
		struct code_call call = {insn, past_stub(program, seen->callee), seen->count};

		if (!insn || insn->site == NO_SITE)
			continue;
		is_seen[code_index(code, insn)] = true;
		if (!code->has_blocks)
			insn->count = MAX(insn->count, 0) + call.count;
		if (call.callee && !call.callee->is_cold_part)
			g_array_append_val(code->calls, call);
		else if (!call.callee)
			insn->outside_calls += call.count;
	}
	array_for_each(const struct insn, insn, code->insns) {
		if (insn->target && !insn->target->is_cold_part && !is_seen[code_index(code, insn)])
			g_array_append_vals(code->calls, &(struct code_call){insn, insn->target, 0},
					    1);
	}
}

struct code *program_code(struct program *program, const struct function *function)
{
	struct code *code = g_hash_table_lookup(program->codes_by_part, function);
	g_autoptr(GArray) calls = NULL;
	uint32_t sites = 0;

	if (code || !function || function->is_plt_stub || function->is_cold_part)
		return code;
	code = g_new(struct code, 1);
	*code = (struct code){
		.function = function,
		.name = g_strndup(function->name, llvm_name_length(function->name)),
		.insns = array_new(struct insn),
		.calls = array_new(struct code_call),
	};
	g_ptr_array_add(program->codes, code);
	calls = array_new(struct flow_call);
	add_part(program, code, function, calls);
	g_array_sort(code->insns, compare_leading_keys);
	add_calls(program, code, calls);
	array_for_each(struct insn, insn, code->insns) {
		insn->unclaimed = insn->count;
		if (insn->site != NO_SITE)
			insn->site = sites++;
	}
	return code;
}

struct insn *code_insn_at(const struct code *code, uint64_t address)
{
	size_t rank = array_rank(code->insns, address);
	struct insn *insn = rank ? &g_array_index(code->insns, struct insn, rank - 1) : NULL;

	return insn && address - insn->address < insn->length ? insn : NULL;
}

static void free_code(void *data)
{
	struct code *code = data;

	g_free(code->name);
	g_array_unref(code->insns);
	g_array_unref(code->calls);
	g_free(code);
}

static void note_name(const char *name, const struct function *function, void *names)
{
	if (function && (!function->local_number || !g_hash_table_contains(names, name)))
		g_hash_table_insert(names, (char *)name, (void *)function);
}

struct program *program_new(struct flow *flow)
{
	struct program *program = g_new(struct program, 1);

	*program = (struct program){
		.flow = flow,
		.codes = g_ptr_array_new_with_free_func(free_code),
		.codes_by_part = g_hash_table_new(NULL, NULL),
		.functions_by_name = g_hash_table_new(g_str_hash, g_str_equal),
	};
	binary_visit_names(flow_binary(flow), note_name, program->functions_by_name);
	pointers_for_each(const struct function, function, flow_functions(flow))
		program_code(program, function);
	return program;
}

void program_free(struct program *program)
{
	g_ptr_array_unref(program->codes);
	g_hash_table_unref(program->codes_by_part);
	g_hash_table_unref(program->functions_by_name);
	g_free(program);
}
