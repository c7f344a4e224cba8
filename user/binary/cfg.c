#include "binary/cfg.h"

#include "binary/frames.h"
#include "binary/jump_tables.h"
#include "binary/references.h"

/* Without a limit, edges would grow quadratically if every jump can go to every label. */
#define MOST_TABLE_EDGES_PER_INSTRUCTION 64

enum mark {
	MARK_LABEL = 1 << 0,
	MARK_ENTRY = 1 << 1,
	MARK_LANDING_PAD = 1 << 2,
};

struct builder {
	struct binary *binary;
	struct cfg *cfg;
	uint8_t *marks; /* For each instruction. */
	GArray *tables, *switches;
	/* The targets of all the tables of each kind. */
	GArray *absolute_targets, *relative_targets;
};

static void mark_unproven(struct cfg *cfg, const char *reason)
{
	cfg->unproven = cfg->unproven ?: reason;
}

static void mark(const struct builder *builder, uint64_t address, enum mark marks)
{
	struct cfg *cfg = builder->cfg;

	if (!function_covers(cfg->function, address))
		return;

	const struct instruction *instruction = cfg_instruction_at(cfg, address);
	if (instruction)
		builder->marks[instruction - cfg_instruction(cfg, 0)] |= marks | MARK_LABEL;
	else
		mark_unproven(cfg, "a jump leads into the middle of an instruction");
}

static void mark_all(const struct builder *builder, GArray *addresses, enum mark marks)
{
	array_for_each(const uint64_t, address, addresses)
		mark(builder, *address, marks);
}

static void mark_labels(const struct builder *builder)
{
	const struct function *function = builder->cfg->function;
	g_autoptr(GArray) pads = array_new(uint64_t);
	size_t count;
	const struct reference *references = references_into(builder->binary, function, &count);

	mark(builder, function->address, MARK_ENTRY);
	for (size_t i = 0; i < count; i++)
		mark(builder, references[i].to,
		     references[i].kind == REFERENCE_LANDING_PAD ? MARK_LANDING_PAD : MARK_ENTRY);
	array_for_each(const struct instruction, instruction, builder->cfg->instructions) {
		if (instruction->target)
			mark(builder, instruction->target,
			     instruction->transfer == TRANSFER_CALL ? MARK_ENTRY : MARK_LABEL);
	}
	binary_landing_pads(builder->binary, function, pads);
	mark_all(builder, pads, MARK_LANDING_PAD);
	array_for_each(const struct switch_jump, jump, builder->switches)
		mark_all(builder, jump->targets, MARK_LABEL);
	mark_all(builder, builder->absolute_targets, MARK_LABEL);
	mark_all(builder, builder->relative_targets, MARK_LABEL);
}

static bool starts_block(const struct builder *builder, uint32_t index)
{
	const struct instruction *instruction = cfg_instruction(builder->cfg, index);
	const struct function *function = builder->cfg->function;

	if (builder->marks[index])
		return true;

	const struct instruction *before = instruction - 1;
	if (before->address + before->length != instruction->address) /* Data lies between. */
		return true;
	if (before->transfer != TRANSFER_CONDITIONAL)
		return !instruction_runs_on(before);
	/* BOLT keeps a conditional jump and a plain one after it together. */
	return instruction->transfer != TRANSFER_JUMP ||
	       !function_covers(function, before->target) ||
	       !function_covers(function, instruction->target);
}

static void make_blocks(const struct builder *builder)
{
	struct cfg *cfg = builder->cfg;

	for (uint32_t i = 0; i < cfg->instructions->len; i++) {
		const struct instruction *instruction = cfg_instruction(cfg, i);
		const struct block next = {
			.address = instruction->address,
			.first_instruction = i,
			.is_entry = builder->marks[i] & MARK_ENTRY,
			.is_landing_pad = builder->marks[i] & MARK_LANDING_PAD,
		};

		if (starts_block(builder, i))
			g_array_append_val(cfg->blocks, next);

		struct block *block =
			&g_array_index(cfg->blocks, struct block, cfg->blocks->len - 1);
		block->instruction_count++;
		block->end = instruction->address + instruction->length;
	}
}

static void add_edge(struct cfg *cfg, uint32_t from_block, const struct instruction *from,
		     uint64_t to, enum edge_kind kind)
{
	const struct edge edge = {from->address, to, from_block, cfg_block_at(cfg, to), kind};

	if (edge.to_block == NO_BLOCK ? !function_covers(cfg->function, to)
				      : cfg_block(cfg, edge.to_block)->address == to)
		g_array_append_val(cfg->edges, edge);
}

/* Returns NULL for a jump that is assumed to leave the function. */
static GArray *targets_of(const struct builder *builder, const struct block *block,
			  const struct instruction *jump)
{
	const struct switch_jump *followed = array_find(builder->switches, jump->address);

	if (followed)
		return followed->targets;

	struct cfg *cfg = builder->cfg;
	struct jump_shape shape = jump_shape_of(
		builder->binary, cfg_instruction(cfg, block->first_instruction), jump);
	const struct jump_table *table = array_find(builder->tables, shape.table);
	GArray *targets = shape.kind == JUMP_BY_RELATIVE_TABLE ? builder->relative_targets
							       : builder->absolute_targets;

	if (table)
		return table->targets;
	if (shape.kind == JUMP_AFTER_EPILOGUE)
		return NULL;
	if (shape.kind == JUMP_BY_RELATIVE_TABLE ||
	    binary_is_inside_frame(builder->binary, jump->address)) {
		if (shape.kind == JUMP_BY_POINTER && targets->len == 0)
			targets = builder->relative_targets;
		if (targets->len == 0)
			mark_unproven(cfg, "the targets of an indirect jump are not known");
		return targets;
	}
	return shape.kind == JUMP_BY_ADDRESS_TABLE && !shape.table ? targets : NULL;
}

static void add_table_edges(const struct builder *builder, uint32_t index,
			    const struct instruction *jump)
{
	struct cfg *cfg = builder->cfg;
	GArray *targets = cfg->function->is_plt_stub
				  ? NULL
				  : targets_of(builder, cfg_block(cfg, index), jump);

	if (!targets)
		return;
	if (cfg->edges->len / MOST_TABLE_EDGES_PER_INSTRUCTION > cfg->instructions->len) {
		mark_unproven(cfg, "its jump tables have too many edges");
		return;
	}
	array_for_each(const uint64_t, target, targets)
		add_edge(cfg, index, jump, *target, EDGE_JUMP_TABLE);
}

/* A call that ends a function, or stands before a landing pad, is one that never returns. */
static bool falls_through(const struct cfg *cfg, uint32_t index, const struct instruction *last)
{
	if (!instruction_is_call(last))
		return instruction_runs_on(last);
	return index + 1 < cfg->blocks->len && !cfg_block(cfg, index + 1)->is_landing_pad;
}

static void make_edges(const struct builder *builder, uint32_t index)
{
	struct cfg *cfg = builder->cfg;
	struct block *block = &g_array_index(cfg->blocks, struct block, index);
	const struct instruction *last = cfg_last_instruction(cfg, block);

	block->first_edge = cfg->edges->len;
	if (block->instruction_count > 1 && last[-1].transfer == TRANSFER_CONDITIONAL)
		add_edge(cfg, index, last - 1, last[-1].target, EDGE_TAKEN);
	if (instruction_is_direct_jump(last))
		add_edge(cfg, index, last, last->target, EDGE_TAKEN);
	if (last->transfer == TRANSFER_INDIRECT_JUMP)
		add_table_edges(builder, index, last);
	if (falls_through(cfg, index, last))
		add_edge(cfg, index, last, block->end, EDGE_FALL_THROUGH);
	block->edge_count = cfg->edges->len - block->first_edge;
}

static void mark_reached(struct cfg *cfg)
{
	struct block *blocks = (void *)cfg->blocks->data;
	g_autofree uint32_t *pending = g_new(uint32_t, cfg->blocks->len);
	uint32_t count = 0;

	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		if ((blocks[i].is_reached = blocks[i].is_entry || blocks[i].is_landing_pad))
			pending[count++] = i;
	}
	while (count > 0) {
		const struct block *block = &blocks[pending[--count]];

		for_each_edge_of(i, block) {
			uint32_t next = cfg_edge(cfg, i)->to_block;

			if (next != NO_BLOCK && !blocks[next].is_reached) {
				blocks[next].is_reached = true;
				pending[count++] = next;
			}
		}
	}
}

/* Code that no edge leads to is data, or a sign that an edge is missing. */
static void check_unreached(struct cfg *cfg)
{
	array_for_each(const struct block, block, cfg->blocks) {
		for (uint32_t i = 0; !block->is_reached && i < block->instruction_count; i++) {
			const struct instruction *instruction =
				cfg_instruction(cfg, block->first_instruction + i);

			/* GCC pads long gaps with a jump over nops. */
			if (!instruction->is_nop && instruction->transfer != TRANSFER_TRAP &&
			    instruction->transfer != TRANSFER_JUMP)
				mark_unproven(cfg,
					      "it holds data, or code that no known jump reaches");
		}
	}
}

static GArray *all_targets(GArray *tables, bool is_relative)
{
	GArray *targets = array_new(uint64_t);

	array_for_each(const struct jump_table, table, tables) {
		if (table->is_relative == is_relative)
			g_array_append_vals(targets, table->targets->data, table->targets->len);
	}
	array_sort_unique(targets);
	return targets;
}

struct cfg *cfg_build(struct binary *binary, const struct function *function)
{
	struct cfg *cfg = g_new(struct cfg, 1);

	*cfg = (struct cfg){function,
			    array_new(struct instruction),
			    array_new(struct block),
			    array_new(struct edge),
			    NULL,
			    g_ptr_array_new()};
	if (!instructions_decode(binary, function, cfg->instructions))
		mark_unproven(cfg, "it holds bytes that are no instruction");

	g_autofree uint8_t *marks = g_malloc0(cfg->instructions->len);
	g_autoptr(GArray) tables = jump_tables_find(binary, function, cfg->instructions,
						    binary_references(binary)->tables);
	g_autoptr(GArray) switches = switch_jumps_find(binary, function, cfg->instructions,
						       binary_references(binary)->tables);
	g_autoptr(GArray) absolute_targets = all_targets(tables, false);
	g_autoptr(GArray) relative_targets = all_targets(tables, true);
	const struct builder builder = {
		binary, cfg, marks, tables, switches, absolute_targets, relative_targets};

	mark_labels(&builder);
	make_blocks(&builder);
	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		make_edges(&builder, i);
	mark_reached(cfg);
	check_unreached(cfg);
	array_for_each(const struct jump_table, table, tables) {
		if (function_covers(function, table->overrun) &&
		    !array_find(cfg->blocks, table->overrun))
			g_ptr_array_add(cfg->table_neighbours, (void *)table->next_owner);
	}
	return cfg;
}

void cfg_free(struct cfg *cfg)
{
	g_array_unref(cfg->instructions);
	g_array_unref(cfg->blocks);
	g_array_unref(cfg->edges);
	g_ptr_array_unref(cfg->table_neighbours);
	g_free(cfg);
}

uint32_t cfg_block_at(const struct cfg *cfg, uint64_t address)
{
	size_t rank = array_rank(cfg->blocks, address);

	return rank && address < cfg_block(cfg, rank - 1)->end ? rank - 1 : NO_BLOCK;
}

const struct instruction *cfg_instruction_at(const struct cfg *cfg, uint64_t address)
{
	return array_find(cfg->instructions, address);
}
