/*
 * A context-sensitive sample profile, for a binary with pseudo probes.
 *
 * clang can use the counts of a calling context only by inlining the call. So each function gets a
 * base profile, with the counts of all its copies, and inside that a nested profile for each call
 * that is worth inlining. The base profiles include the nested counts, so none is lost when clang
 * cannot inline the callee. This is the form that llvm-profgen writes by default.
 */
#include "base/log.h"
#include "flow/infer.h"
#include "formats/format.h"
#include "formats/samples/context_counts.h"
#include "formats/samples/llvm_text.h"
#include "formats/samples/pseudo_probes.h"

/* LLVM calls the highest counts hot, down to where they make up this share of all counts. */
#define HOT_SHARE 0.99

/* In bytes: about the largest callee that clang inlines, and what one function may take in. */
#define LARGEST_CALLEE 3000
#define MOST_GROWTH 20000
#define MOST_NESTED_CALLS 16

/* A callee of up to this many bytes is cheap to inline, and may lead to contexts that differ. */
#define SMALL_CALLEE 128

/* clang inlines the target of an indirect call only if it has this share of the calls. */
#define LEAST_TARGET_SHARE 0.25

/* clang takes a target's share from the sum of all targets, so those in other files need a name. */
#define OUTSIDE_TARGET "bpfprof.outside"

/* A function of the binary that ran, and has pseudo probes. */
struct probed_code {
	const struct code *code;
	GPtrArray *scopes;   /* Its outermost ones. A cold part has its own. */
	GPtrArray *contexts; /* Its activations. */
	struct context_counts *counts;
	const struct probed_function *source; /* What a call to it enters; or NULL. */
};

/* A call that the binary still makes, and that may get a nested profile. */
struct call {
	struct sample_line *line;
	const struct probed_code *callee;
	struct sample_function *base, *caller;
	const struct call *outer; /* The nested call that this one is part of; or NULL. */
	GPtrArray *contexts;	  /* The callee's activations. */
	double count;
	bool is_indirect;
	guint number; /* Breaks ties, so that the output is always the same. */
};

struct builder {
	struct activations *activations;
	struct sample_tree *tree;
	uint64_t floor;
	GHashTable *codes;     /* From a struct function to its struct probed_code. */
	GHashTable *growth;    /* From a base profile to the bytes that were nested in it. */
	GPtrArray *calls;      /* Owns them all. */
	GHashTable *new_calls; /* Those that are still being added up, by line and callee. */
	GTree *queue;	       /* Those that await a decision, hottest first. */
};

/* Where the counts of a scope come from, and where they go. */
struct scope_job {
	const struct code *code;
	const struct context_counts *counts;
	struct sample_function *base;
	const struct call *outer;
};

static const char *tree_name(const struct builder *builder, const char *name)
{
	return g_string_chunk_insert_const(builder->tree->names, name);
}

static struct sample_line *line_of(struct sample_function *function, uint32_t probe)
{
	return sample_function_line(function, (struct sample_place){.offset = probe});
}

static bool is_usable(const struct probed_function *source)
{
	return source && !source->is_ambiguous;
}

/* Whether a branch record showed the scope. Counts below half a record are only guesses. */
static bool was_seen(const struct builder *builder, const struct code *code,
		     const struct probe_scope *scope)
{
	array_for_each(const struct pseudo_probe, probe, scope->probes) {
		const struct insn *insn = code_insn_at(code, probe->address);

		if (insn && insn->count > (double)builder->floor * FLOORS_IN_A_RECORD / 2)
			return true;
	}
	pointers_for_each(const struct probe_scope, inlined, scope->inlined) {
		if (was_seen(builder, code, inlined))
			return true;
	}
	return false;
}

static struct sample_function *nest(const struct builder *builder, struct sample_function *caller,
				    uint32_t probe, const struct probed_function *callee)
{
	struct sample_function *nested = sample_function_inlined(
		caller, (struct sample_place){.offset = probe}, tree_name(builder, callee->name));

	nested->checksum = callee->checksum;
	return nested;
}

static struct call *find_call(struct builder *builder, struct call key)
{
	struct call *call = g_hash_table_lookup(builder->new_calls, &key);

	if (!call) {
		call = g_memdup2(&key, sizeof(key));
		call->contexts = g_ptr_array_new();
		call->number = builder->calls->len;
		g_ptr_array_add(builder->calls, call);
		g_hash_table_add(builder->new_calls, call);
	}
	return call;
}

static const char *target_name(const struct builder *builder, const struct function *function)
{
	const struct probed_code *callee = g_hash_table_lookup(builder->codes, function);

	if (callee && callee->source)
		return tree_name(builder, callee->source->name);
	return tree_name(builder,
			 function && !function->is_unnamed ? function->name : OUTSIDE_TARGET);
}

static void add_calls(struct builder *builder, const struct scope_job *job,
		      struct sample_function *caller, struct sample_line *line,
		      const struct insn *site)
{
	g_autoptr(GArray) targets = context_call_targets(job->counts, site);

	array_for_each(const struct call_target, target, targets) {
		const struct probed_code *callee =
			g_hash_table_lookup(builder->codes, target->callee);

		sample_line_add_target(line, target_name(builder, target->callee),
				       round_count(target->count));
		if (!callee || !callee->source || target->callee->size > LARGEST_CALLEE)
			continue;

		struct call *call = find_call(builder, (struct call){line, callee, job->base,
								     caller, .outer = job->outer});
		call->count += target->count;
		call->is_indirect |= !site->target;
		context_find_callees(job->counts, site, target->callee, call->contexts);
	}
}

/* An inlined call has no instruction left, but ran as often as the callee's first block. */
static void count_inlined_call(const struct scope_job *job, struct sample_function *caller,
			       const struct probe_scope *inlined)
{
	array_for_each(const struct pseudo_probe, probe, inlined->probes) {
		const struct insn *insn = code_insn_at(job->code, probe->address);

		if (insn && probe->number == ENTRY_PROBE)
			add_to(&line_of(caller, inlined->call)->count,
			       round_count(context_count(job->counts, insn)));
	}
}

/* Probes that did not run get a zero, because clang takes a missing one for unknown. */
static void add_scope(struct builder *builder, const struct scope_job *job,
		      const struct probe_scope *scope, struct sample_function *profile)
{
	array_for_each(const struct pseudo_probe, probe, scope->probes) {
		const struct insn *insn = code_insn_at(job->code, probe->address);

		if (!insn)
			continue;

		struct sample_line *line = line_of(profile, probe->number);
		add_to(&line->count, round_count(context_count(job->counts, insn)));
		if (probe->is_call && insn->site != NO_SITE)
			add_calls(builder, job, profile, line, insn);
	}
	pointers_for_each(const struct probe_scope, inlined, scope->inlined) {
		if (inlined->call == NO_PROBE)
			continue;
		count_inlined_call(job, profile, inlined);
		if (is_usable(inlined->source) && was_seen(builder, job->code, inlined))
			add_scope(builder, job, inlined,
				  nest(builder, profile, inlined->call, inlined->source));
	}
}

/* Adds the scope, and each one that is inlined in it, to the base profile of its own function. */
static void add_to_bases(struct builder *builder, const struct probed_code *code,
			 const struct probe_scope *scope)
{
	if (!was_seen(builder, code->code, scope))
		return;
	if (is_usable(scope->source)) {
		struct sample_function *base = sample_tree_function(
			builder->tree, tree_name(builder, scope->source->name));

		base->checksum = scope->source->checksum;
		add_scope(builder, &(struct scope_job){code->code, code->counts, base, NULL}, scope,
			  base);
	}
	pointers_for_each(const struct probe_scope, inlined, scope->inlined)
		add_to_bases(builder, code, inlined);
}

/* The count above which clang takes a call for hot. It looks only at the base profiles. */
static uint64_t hot_count(const struct sample_tree *tree)
{
	g_autoptr(GList) functions = g_hash_table_get_values(tree->functions);
	g_autoptr(GArray) counts = array_new(uint64_t);
	double total = 0, below = 0;

	for (GList *item = functions; item; item = item->next) {
		sample_for_each(struct sample_line, line,
				((struct sample_function *)item->data)->lines) {
			g_array_append_vals(counts, &line->count, 1);
			total += line->count;
		}
	}
	g_array_sort(counts, compare_leading_keys);
	array_for_each(const uint64_t, count, counts) {
		below += *count;
		if (below > (1 - HOT_SHARE) * total)
			return *count;
	}
	return UINT64_MAX;
}

static bool is_recursive_or_deep(const struct builder *builder, const struct call *call)
{
	unsigned depth = 0;

	for (const struct call *outer = call->outer; outer; outer = outer->outer) {
		if (outer->callee == call->callee || ++depth == MOST_NESTED_CALLS)
			return true;
	}
	return call->base->name == tree_name(builder, call->callee->source->name);
}

/*
 * Returns false for a larger callee that behaves as it does everywhere. Its context would tell
 * clang nothing, and clang's own inliner judges the cost of inlining it better than we can.
 */
static bool nest_call(struct builder *builder, const struct call *call)
{
	const struct probed_code *callee = call->callee;
	owned(context_counts) counts =
		context_counts_of_some(callee->counts, call->contexts, call->count);

	if (callee->code->function->size > SMALL_CALLEE && !context_counts_differ(counts))
		return false;

	struct scope_job job = {callee->code, counts, call->base, call};
	struct sample_function *profile =
		nest(builder, call->caller, call->line->place.offset, callee->source);

	/* clang counts a nested profile as a target of the call, and would count this one twice. */
	g_hash_table_remove(call->line->targets, profile->name);
	pointers_for_each(const struct probe_scope, scope, callee->scopes) {
		if (scope->source == callee->source)
			add_scope(builder, &job, scope, profile);
	}
	return true;
}

static void queue_new_calls(struct builder *builder, uint64_t hot)
{
	g_autoptr(GList) calls = g_hash_table_get_keys(builder->new_calls);

	for (GList *item = calls; item; item = item->next) {
		struct call *call = item->data;

		if (call->count >= hot && !is_recursive_or_deep(builder, call) &&
		    (!call->is_indirect || call->count >= LEAST_TARGET_SHARE * call->line->count))
			g_tree_insert(builder->queue, call, NULL);
	}
	g_hash_table_remove_all(builder->new_calls);
}

/* clang sets no limit on what it inlines from a nested profile, so the hottest calls go first. */
static void nest_hot_calls(struct builder *builder)
{
	uint64_t hot = hot_count(builder->tree);

	for (queue_new_calls(builder, hot); g_tree_nnodes(builder->queue);
	     queue_new_calls(builder, hot)) {
		const struct call *call = g_tree_node_key(g_tree_node_first(builder->queue));
		size_t growth = GPOINTER_TO_SIZE(g_hash_table_lookup(builder->growth, call->base)) +
				call->callee->code->function->size;

		g_tree_remove(builder->queue, call);
		if (growth <= MOST_GROWTH && nest_call(builder, call))
			g_hash_table_insert(builder->growth, call->base, GSIZE_TO_POINTER(growth));
	}
}

/* Raises each count to the floor for unseen code, and fills in the totals and entries. */
static void complete_profile(struct sample_function *function, uint64_t floor)
{
	sample_for_each(struct sample_line, line, function->lines) {
		((struct sample_line *)line)->count = MAX(line->count, floor);
		add_to(&function->total, line->count);
		if (line->place.offset == ENTRY_PROBE)
			function->entries = line->count;
	}
	sample_for_each(struct sample_function, inlined, function->inlined) {
		complete_profile((struct sample_function *)inlined, floor);
		add_to(&function->total, inlined->total);
	}
}

static bool has_entry_probe(const struct probe_scope *scope)
{
	array_for_each(const struct pseudo_probe, probe, scope->probes) {
		if (probe->number == ENTRY_PROBE)
			return true;
	}
	return false;
}

static void free_probed_code(void *data)
{
	struct probed_code *code = data;

	g_clear_pointer(&code->counts, context_counts_free);
	g_ptr_array_unref(code->contexts);
	g_ptr_array_unref(code->scopes);
	g_free(code);
}

/*
 * A function with only an entry count is left out, because clang would invent even branch weights
 * for it.
 */
static void find_probed_code(struct builder *builder, const struct pseudo_probes *probes)
{
	pointers_for_each(struct probe_scope, scope, probes->scopes) {
		const struct code *code =
			program_code(builder->activations->program, scope->function);
		struct probed_code *probed = g_hash_table_lookup(builder->codes, code->function);

		if (!code->has_blocks)
			continue;
		if (!probed) {
			probed = g_new(struct probed_code, 1);
			*probed = (struct probed_code){code, .scopes = g_ptr_array_new(),
						       .contexts = g_ptr_array_new()};
			g_hash_table_insert(builder->codes, (void *)code->function, probed);
		}
		g_ptr_array_add(probed->scopes, scope);
		if (is_usable(scope->source) && has_entry_probe(scope))
			probed->source = scope->source;
	}
	pointers_for_each(struct activation, activation, builder->activations->all) {
		struct probed_code *probed =
			g_hash_table_lookup(builder->codes, activation->code->function);

		if (probed)
			g_ptr_array_add(probed->contexts, activation);
	}
}

static void add_base_profiles(struct builder *builder)
{
	pointers_for_each(const struct code, code, builder->activations->program->codes) {
		struct probed_code *probed = g_hash_table_lookup(builder->codes, code->function);

		if (!probed)
			continue;
		probed->counts =
			context_counts_of_all(builder->activations, code, probed->contexts);
		pointers_for_each(const struct probe_scope, scope, probed->scopes)
			add_to_bases(builder, probed, scope);
	}
}

static guint hash_call(const void *key)
{
	const struct call *call = key;

	return g_direct_hash(call->line) * 31 + g_direct_hash(call->callee);
}

static gboolean is_same_call(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return a->line == b->line && a->callee == b->callee;
}

static int rank_calls(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return compare_numbers(b->count, a->count) ?: compare_numbers(a->number, b->number);
}

static void free_call(void *data)
{
	g_ptr_array_unref(((struct call *)data)->contexts);
	g_free(data);
}

static struct sample_tree *build_tree(struct activations *activations,
				      const struct pseudo_probes *probes, uint64_t floor)
{
	g_autoptr(GHashTable) codes = g_hash_table_new_full(NULL, NULL, NULL, free_probed_code);
	g_autoptr(GHashTable) growth = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(free_call);
	g_autoptr(GHashTable) new_calls = g_hash_table_new(hash_call, is_same_call);
	g_autoptr(GTree) queue = g_tree_new(rank_calls);
	struct builder builder = {activations, sample_tree_new(), floor, codes, growth,
				  calls,       new_calls,	  queue};

	builder.tree->has_pseudo_probes = true;
	find_probed_code(&builder, probes);
	add_base_profiles(&builder);
	nest_hot_calls(&builder);

	g_autoptr(GList) functions = g_hash_table_get_values(builder.tree->functions);
	for (GList *item = functions; item; item = item->next)
		complete_profile(item->data, floor);
	return builder.tree;
}

/* A profile finds functions by name, so it cannot keep apart those that share one. */
static void warn_of_ambiguous_names(const struct pseudo_probes *probes, struct binary *binary)
{
	g_autoptr(GList) sources = g_hash_table_get_values(probes->sources);
	const char *example = NULL;

	for (GList *item = sources; item; item = item->next) {
		const struct probed_function *source = item->data;

		if (source->is_ambiguous && (!example || strcmp(source->name, example) < 0))
			example = source->name;
	}
	if (example)
		log_warning("static functions of %s that share a name, such as %s, are left out; "
			    "build it without -fno-unique-internal-linkage-names",
			    binary_path(binary), example);
}

static bool has_call_probe(const struct probe_scope *scope)
{
	array_for_each(const struct pseudo_probe, probe, scope->probes) {
		if (probe->is_call)
			return true;
	}
	return scope->inlined->len > 0;
}

/* clang keeps the number of a call in its debug location, so without those no call has a probe. */
static bool require_call_probes(const struct pseudo_probes *probes, struct program *program,
				GError **error)
{
	bool makes_calls = false;

	pointers_for_each(const struct probe_scope, scope, probes->scopes) {
		if (has_call_probe(scope))
			return true;
		makes_calls |= program_code(program, scope->function)->calls->len > 0;
	}
	return !makes_calls ||
	       fail(error,
		    "the calls in %s have no pseudo probes; build it with -g or -gline-tables-only",
		    binary_path(flow_binary(program->flow)));
}

static bool write_csspgo(const struct export_job *job, GString *out, GError **error)
{
	struct binary *binary = flow_binary(job->flow);

	if (!binary_require_pseudo_probes(binary, error) || !flow_require_blocks(job->flow, error))
		return false;

	owned(activations) activations = activations_new(job->flow, NULL, error);
	owned(pseudo_probes) probes =
		activations ? pseudo_probes_read(binary, activations->program->codes_by_part, error)
			    : NULL;

	if (!probes || !require_call_probes(probes, activations->program, error))
		return false;

	owned(sample_tree) tree = build_tree(activations, probes, flow_floor(job->flow));

	warn_of_ambiguous_names(probes, binary);
	if (g_hash_table_size(tree->functions) == 0)
		return fail(error,
			    "no function that ran in %s has both a symbol and pseudo probes; name "
			    "the unstripped file with --binary, or build all of it with "
			    "-fpseudo-probe-for-profiling",
			    binary_path(binary));
	llvm_text_write(tree, flow_floor(job->flow), out);
	return true;
}

static void explain_use(G_GNUC_UNUSED const struct export_job *job, const char *path)
{
	export_suggest("build again as before, with -fprofile-sample-use=", path);
}

const struct format csspgo_format = {
	.name = "csspgo",
	.summary = "Counts by calling context, for clang's -fprofile-sample-use with pseudo probes",
	.needs_binary = true,
	.write = write_csspgo,
	.explain_use = explain_use,
};
