#include "formats/samples/build.h"

#include <string.h>

#include "base/log.h"
#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/discriminator.h"
#include "flow/infer.h"
#include "formats/llvm_names.h"
#include "formats/samples/checks.h"

#define LINE_OFFSET_MASK 0xffff
#define LAST_GCC 99
#define NOTEWORTHY_UNPLACED_SHARE 0.1

struct builder {
	struct flow *flow;
	struct debug_info *info;
	struct sample_tree *tree;
	unsigned for_gcc;
	/* Maps a pointer to a name in the binary to the tree's copy of that name. */
	GHashTable *names;
	/* Instructions that ran, and those of them without a source line. */
	double executed, unplaced;
	unsigned built_by_gcc; /* The version of GCC that built the current function, or 0. */
	/* Maps a line and a copy_id, as GBytes, to the count of that copy. */
	GHashTable *copy_counts;
};

/* The line of the tree that an instruction counts for, and the functions that contain it. */
struct position {
	struct sample_function *functions[MAX_SCOPE_DEPTH];
	size_t depth;
	struct sample_line *line;
	struct discriminator discriminator;
};

static struct discriminator unpack(const struct builder *builder, uint32_t packed)
{
	if (!builder->built_by_gcc)
		return discriminator_unpack(packed);
	return builder->built_by_gcc >= FIRST_GCC_WITH_AFDO_3
		       ? discriminator_unpack_gcc(packed)
		       : (struct discriminator){packed, 1, 0};
}

/*
 * A discriminator is useful only to the compiler that assigned it. Before version 13, GCC's are not
 * stable from one build to the next either.
 */
static bool keeps_discriminators(const struct builder *builder)
{
	return builder->for_gcc ? MIN(builder->for_gcc, builder->built_by_gcc) >=
					  FIRST_GCC_WITH_DISCRIMINATORS
				: !builder->built_by_gcc;
}

static struct sample_place place_of(const struct builder *builder, const struct source_frame *frame,
				    struct discriminator *unpacked)
{
	*unpacked = unpack(builder, frame->discriminator);
	return (struct sample_place){
		.offset = (frame->line - frame->function_line) & LINE_OFFSET_MASK,
		.discriminator = keeps_discriminators(builder) ? unpacked->base : 0,
	};
}

/* Before version 16, GCC ends each name at its first dot. */
static size_t name_length(const char *name, unsigned for_gcc)
{
	if (!for_gcc)
		return llvm_unsplit_name_length(name);
	return for_gcc < FIRST_GCC_WITH_AFDO_3 ? strcspn(name, ".") : llvm_name_length(name);
}

static const char *tree_name(struct builder *builder, const char *name)
{
	char *known = g_hash_table_lookup(builder->names, name);

	if (!known) {
		g_autofree char *stem = g_strndup(name, name_length(name, builder->for_gcc));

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
		struct sample_place place = place_of(builder, &frames[i], &position->discriminator);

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

/*
 * The instructions of a line all run together, so the line takes their highest count. The copies of
 * a line, as in an unrolled loop, share its executions, so their counts add up.
 */
static void count_line(struct builder *builder, const struct position *position, uint64_t count)
{
	struct sample_line *line = position->line;

	count = saturating_multiply(count, position->discriminator.copies);
	if (builder->built_by_gcc < FIRST_GCC_WITH_AFDO_3) {
		line->count = MAX(line->count, count);
		return;
	}

	const uint64_t copy[] = {(uintptr_t)line, position->discriminator.copy_id};
	g_autoptr(GBytes) key = g_bytes_new(copy, sizeof(copy));
	uint64_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(builder->copy_counts, key));

	if (count <= known)
		return;
	add_to(&line->count, count - known);
	g_hash_table_insert(builder->copy_counts, g_steal_pointer(&key), GSIZE_TO_POINTER(count));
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
	count_line(builder, &position, count);
	for (size_t i = 0; i < position.depth; i++)
		position.functions[i]->total =
			saturating_add(position.functions[i]->total,
				       saturating_multiply(count, instruction->length));
}

/*
 * Whether entering this function is a call in the source. It is not for the pieces that compilers
 * split off a function, such as GCC's ".part".
 */
static bool is_source_function(const struct function *function)
{
	return !function->is_cold_part && !function->is_plt_stub &&
	       !strstr(function->name, ".part.") && !llvm_is_coroutine_part(function->name);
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

/*
 * Reads the version from a DWARF producer such as "GNU C17 12.2.0 -O2", or "GNU GIMPLE 12.2.0"
 * after LTO. Returns 0 for other compilers.
 */
static unsigned gcc_version_at(struct debug_info *info, uint64_t address)
{
	const char *producer = debug_info_producer(info, address);
	const char *version =
		g_str_has_prefix(producer, "GNU ") && !g_str_has_prefix(producer, "GNU AS ")
			? strchr(producer + strlen("GNU "), ' ')
			: NULL;

	return version ? MIN(g_ascii_strtoull(version, NULL, 10), LAST_GCC) : 0;
}

unsigned sample_gcc_version(struct flow *flow)
{
	owned(debug_info) info = debug_info_open(flow_binary(flow), NULL);
	unsigned functions[LAST_GCC + 1] = {0}, most = 0;

	if (!info)
		return 0;
	pointers_for_each(const struct function, function, flow_functions(flow)) {
		unsigned version = gcc_version_at(info, function->address);

		if (version && ++functions[version] > functions[most])
			most = version;
	}
	return most;
}

static void add_function(struct builder *builder, const struct function *function)
{
	owned(function_flow) counts = function_flow_new(builder->flow, function);
	function_flow_raise_to_floor(builder->flow, counts);

	GArray *instructions = counts->cfg->instructions;
	struct position position;

	builder->built_by_gcc = gcc_version_at(builder->info, function->address);
	/*
	 * Instructions that did not run count too: a compiler takes a missing line for unknown, and
	 * not for cold.
	 */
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

/* Adds zero counts for the cold parts that never ran, if their function is in the tree. */
static void add_unexecuted_cold_parts(struct builder *builder)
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
		return sample_refuse_line_tables_only(flow_binary(builder->flow), error);
	if (builder->unplaced > NOTEWORTHY_UNPLACED_SHARE * builder->executed)
		log_warning("%.0f%% of what ran in %s has no usable debug info, and is left out",
			    100 * builder->unplaced / builder->executed, path);
	return true;
}

struct sample_tree *sample_tree_build(struct flow *flow, unsigned for_gcc, GError **error)
{
	if (!flow_require_blocks(flow, error) ||
	    !sample_require_plain_discriminators(flow_binary(flow), error))
		return NULL;

	owned(debug_info) info = debug_info_open(flow_binary(flow), error);
	owned(sample_tree) tree = sample_tree_new();
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) copy_counts = g_hash_table_new_full(
		g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	struct builder builder = {flow,	   info,	   tree,
				  for_gcc, .names = names, .copy_counts = copy_counts};
	GPtrArray *functions = flow_functions(flow);

	if (!info)
		return NULL;
	/*
	 * A function with only an entry count is left out, because compilers would invent even
	 * branch weights for it.
	 */
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		if (flow_source_of(flow, function) >= FLOW_SAMPLED && !function->is_plt_stub)
			add_function(&builder, function);
	}
	add_unexecuted_cold_parts(&builder);
	/*
	 * Inlined calls that no sample saw are removed, because a compiler would conclude that the
	 * callee is cold everywhere.
	 */
	sample_tree_drop_unseen_calls(tree, flow_floor(flow) * FLOORS_IN_A_RECORD / 2);
	return check_outcome(&builder, error) ? g_steal_pointer(&tree) : NULL;
}
