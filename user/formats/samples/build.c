#include "formats/samples/build.h"

#include <string.h>

#include "base/log.h"
#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/discriminator.h"
#include "flow/infer.h"
#include "formats/llvm_names.h"
#include "formats/samples/checks.h"

#define LINE_OFFSET_MASK 0xffff
#define NOTEWORTHY_UNPLACED_SHARE 0.1

struct builder {
	struct flow *flow;
	struct debug_info *info;
	struct sample_tree *tree;
	enum sample_dialect dialect;
	GHashTable *names;	   /* From a name in the binary, by its address, to the tree's. */
	double executed, unplaced; /* Instructions. */
	bool is_clang_code;	   /* The function at hand. */
};

/* Where an instruction belongs. */
struct position {
	struct sample_function *functions[MAX_SCOPE_DEPTH];
	size_t depth;
	struct sample_line *line;
	uint32_t copies; /* How many of the source's executions each of its own stands for. */
};

static struct sample_place place_of(const struct builder *builder, const struct source_frame *frame,
				    uint32_t *copies)
{
	/* GCC's discriminators are plain numbers, which mean nothing to a later build. */
	struct discriminator unpacked =
		discriminator_unpack(builder->is_clang_code ? frame->discriminator : 0);

	*copies = unpacked.copies;
	return (struct sample_place){
		.offset = (frame->line - frame->function_line) & LINE_OFFSET_MASK,
		.discriminator = builder->dialect == SAMPLES_FOR_LLVM ? unpacked.base : 0,
	};
}

static size_t name_length(const char *name, enum sample_dialect dialect)
{
	return dialect == SAMPLES_FOR_GCC ? strcspn(name, ".") : llvm_name_length(name);
}

static const char *tree_name(struct builder *builder, const char *name)
{
	char *known = g_hash_table_lookup(builder->names, name);

	if (!known) {
		g_autofree char *stem = g_strndup(name, name_length(name, builder->dialect));

		known = g_string_chunk_insert_const(builder->tree->names, *stem ? stem : "_");
		g_hash_table_insert(builder->names, (char *)name, known);
	}
	return known;
}

/* GCC's DWARF leaves out the mangled name of a C++ function that is local to its file. */
static const char *outer_name(struct builder *builder, const struct source_frame *frame,
			      const struct function *function)
{
	bool lacks_mangling =
		g_str_has_prefix(function->name, "_Z") && !g_str_has_prefix(frame->function, "_Z");

	return tree_name(builder, lacks_mangling ? function->name : frame->function);
}

static bool find_position(struct builder *builder, const struct function *function,
			  uint64_t address, struct position *position)
{
	const struct source_frame *frames;

	position->depth = debug_info_frames(builder->info, address, &frames);
	if (position->depth == 0 || frames[0].function_line == 0)
		return false;

	struct sample_function *inner =
		sample_tree_function(builder->tree, outer_name(builder, frames, function));

	for (size_t i = 0; i < position->depth; i++) {
		struct sample_place place = place_of(builder, &frames[i], &position->copies);

		position->functions[i] = inner;
		if (i + 1 < position->depth)
			inner = sample_function_inlined(inner, place,
							tree_name(builder, frames[i + 1].function));
		else
			position->line = sample_function_line(inner, place);
	}
	return true;
}

static uint64_t saturating_multiply(uint64_t a, uint64_t b)
{
	uint64_t product;

	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static void add_instruction(struct builder *builder, const struct function *function,
			    const struct instruction *instruction, uint64_t count)
{
	struct position position;

	builder->executed += count;
	if (!find_position(builder, function, instruction->address, &position)) {
		builder->unplaced += count;
		return;
	}
	position.line->count =
		MAX(position.line->count, saturating_multiply(count, position.copies));
	for (size_t i = 0; i < position.depth; i++)
		position.functions[i]->total =
			saturating_add(position.functions[i]->total,
				       saturating_multiply(count, instruction->length));
}

/* Whether arriving at its start is a call in the source. GCC's ".part" is a function's tail. */
static bool is_source_function(const struct function *function)
{
	return !function->is_cold_part && !function->is_plt_stub &&
	       !strstr(function->name, ".part.");
}

/* NULL if the call enters no function whose name is known. */
static const char *callee_name(struct builder *builder, const struct flow_call *call)
{
	const struct function *callee = call->callee;
	uint64_t address = location_address(call->target);
	const struct source_frame *frames;

	if (!callee) {
		const struct symbol *symbol =
			profile_symbol_at(flow_profile(builder->flow), call->target);

		return symbol && symbol->address == address && !symbol->flags
			       ? tree_name(builder, symbol->name)
			       : NULL;
	}
	if (callee->address != address || !is_source_function(callee))
		return NULL;
	if (debug_info_frames(builder->info, address, &frames) && *frames[0].function)
		return outer_name(builder, frames, callee);
	return callee->is_unnamed ? NULL : tree_name(builder, callee->name);
}

static void add_function(struct builder *builder, const struct function *function)
{
	owned(function_flow) counts = function_flow_new(builder->flow, function);
	function_flow_raise_to_floor(builder->flow, counts);

	GArray *instructions = counts->cfg->instructions;
	struct position position;

	builder->is_clang_code =
		!g_str_has_prefix(debug_info_producer(builder->info, function->address), "GNU ");
	/* Those that did not run too: to a compiler, a missing line is unknown and not cold. */
	for (guint i = 0; i < instructions->len; i++)
		add_instruction(builder, function,
				&g_array_index(instructions, struct instruction, i),
				counts->instruction_counts[i]);
	array_for_each(struct flow_call, call, counts->calls) {
		const char *callee = callee_name(builder, call);

		if (callee && find_position(builder, function, call->site, &position))
			sample_line_add_target(position.line, callee, call->count);
	}
	if (is_source_function(function) &&
	    find_position(builder, function, function->address, &position))
		position.functions[0]->entries =
			saturating_add(position.functions[0]->entries, counts->entries);
}

/* The parts that the compiler split off functions in the tree, and that never ran. */
static void add_idle_cold_parts(struct builder *builder)
{
	GArray *functions = binary_functions(flow_binary(builder->flow));

	array_for_each(struct function, function, functions) {
		if (function->is_cold_part &&
		    flow_source_of(builder->flow, function) == FLOW_UNSEEN &&
		    g_hash_table_contains(builder->tree->functions,
					  tree_name(builder, function->name)))
			add_function(builder, function);
	}
}

static bool check_outcome(const struct builder *builder, GError **error)
{
	const char *path = binary_path(flow_binary(builder->flow));
	const char *fault = debug_info_fault(builder->info);

	if (fault)
		return fail(error, "cannot read the debug info of %s: %s", path, fault);
	if (builder->unplaced == builder->executed)
		return sample_refuse_bare_lines(flow_binary(builder->flow), error);
	if (builder->unplaced > NOTEWORTHY_UNPLACED_SHARE * builder->executed)
		log_warning("%.0f%% of what ran in %s has no usable debug info, and is left out",
			    100 * builder->unplaced / builder->executed, path);
	return true;
}

struct sample_tree *sample_tree_build(struct flow *flow, enum sample_dialect dialect,
				      GError **error)
{
	if (!flow_require_blocks(flow, error) ||
	    !sample_require_plain_discriminators(flow_binary(flow), error))
		return NULL;

	owned(debug_info) info = debug_info_open(flow_binary(flow), error);
	owned(sample_tree) tree = sample_tree_new();
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	struct builder builder = {flow, info, tree, dialect, .names = names};
	GPtrArray *functions = flow_functions(flow);

	if (!info)
		return NULL;
	/* One with entries only is left out: from that alone, compilers invent even branches. */
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		if (flow_source_of(flow, function) >= FLOW_SAMPLED && !function->is_plt_stub)
			add_function(&builder, function);
	}
	add_idle_cold_parts(&builder);
	/* A compiler would take an unseen inlined call as proof that the function is cold anywhere.
	 */
	sample_tree_outline(tree, flow_floor(flow) * FLOORS_IN_A_RECORD / 2);
	return check_outcome(&builder, error) ? g_steal_pointer(&tree) : NULL;
}
