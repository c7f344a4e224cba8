#include "formats/ctxprof/activation.h"

#include "profile/context_tree.h"

/*
 * A sampled stack lacks functions that left by a tail call. Up to this many in a row are restored.
 */
#define MOST_MISSING_TAIL_CALLS 3

/* An activation with this share takes all the counts that are still unclaimed. */
#define SHARE_OF_REST (-1.0)

/* Links a node of the profile's context tree to its activation. */
struct mapped_node {
	/*
	 * The node's own activation or, if the node is in another file, that of its nearest caller
	 * in this one.
	 */
	struct activation *nearest;
	bool is_own, leads_to_main;
};

struct builder {
	struct activations *activations;
	const struct context_tree *tree;
	uint32_t module;
	struct mapped_node *mapped_nodes; /* Indexed like the tree's nodes. */
};

static struct mapped_node *mapped_node_of(const struct builder *builder,
					  const struct context_node *node)
{
	return &builder->mapped_nodes[context_index(builder->tree, node)];
}

static struct code *code_of(const struct builder *builder, const struct context_node *node)
{
	struct program *program = builder->activations->program;

	if (location_module(node->function) != builder->module)
		return NULL;
	return program_code(program, binary_function_at(flow_binary(program->flow),
							location_address(node->function)));
}

static struct activation *add_activation(const struct builder *builder, struct activation *parent,
					 const struct insn *site, struct code *code, uint64_t ns)
{
	struct activation *activation = g_new(struct activation, 1);

	*activation = (struct activation){code, site, parent, .ns = MAX(ns, 1)};
	if (parent) {
		activation->is_under_root = parent->is_under_root;
		activation->next_sibling = parent->first_child;
		parent->first_child = activation;
	}
	g_ptr_array_add(builder->activations->all, activation);
	return activation;
}

/* One call in the breadth-first search for a chain of tail calls. */
struct link {
	const struct code_call *call;
	guint previous, length;
};

static void add_links(GArray *links, GHashTable *reached, const struct code *code,
		      const struct insn *site, struct link link)
{
	array_for_each(const struct code_call, call, code->calls) {
		bool is_tail_call = call->insn->transfer != TRANSFER_CALL &&
				    call->insn->transfer != TRANSFER_INDIRECT_CALL;

		link.call = call;
		if ((site ? call->insn == site : is_tail_call) &&
		    g_hash_table_add(reached, (void *)call->callee))
			g_array_append_val(links, link);
	}
}

/* Adds an activation for each function in the chain before this call, and returns the last. */
static struct activation *follow_links(const struct builder *builder, GArray *links,
				       const struct link *link, struct activation *parent,
				       uint64_t ns)
{
	if (link->length == 1)
		return parent;

	const struct link *previous = &g_array_index(links, struct link, link->previous);

	return add_activation(
		builder, follow_links(builder, links, previous, parent, ns), previous->call->insn,
		program_code(builder->activations->program, previous->call->callee), ns);
}

/*
 * A sampled stack lacks the functions that left by a tail call. This finds the shortest chain of
 * tail calls from the call site to `code`, and inserts its functions.
 */
static void restore_tail_calls(const struct builder *builder, const struct context_node *node,
			       const struct code *code, struct activation **parent,
			       const struct insn **site)
{
	g_autoptr(GArray) links = array_new(struct link);
	g_autoptr(GHashTable) reached = g_hash_table_new(NULL, NULL);

	add_links(links, reached, (*parent)->code, *site, (struct link){.length = 1});
	for (guint i = 0; i < links->len; i++) {
		struct link link = g_array_index(links, struct link, i);

		if (link.call->callee == code->function) {
			*parent = follow_links(builder, links, &link, *parent, node->total_ns);
			*site = link.call->insn;
			return;
		}
		if (link.length <= MOST_MISSING_TAIL_CALLS)
			add_links(links, reached,
				  program_code(builder->activations->program, link.call->callee),
				  NULL, (struct link){NULL, i, link.length + 1});
	}
}

static bool can_call(const struct insn *site, const struct code *code)
{
	return site && site->site != NO_SITE &&
	       (site->target == code->function || site->transfer == TRANSFER_INDIRECT_CALL ||
		site->transfer == TRANSFER_INDIRECT_JUMP);
}

/* Unless the user chose roots, they are main() and the functions that threads start with. */
static bool is_under_root(const struct builder *builder, const struct context_node *node,
			  const struct code *code)
{
	if (builder->tree->has_chosen_roots)
		return node->root;
	return !mapped_node_of(builder, node)->leads_to_main && !code->function->is_unnamed &&
	       !is_c_runtime_function(code->function) &&
	       !(node->is_partial && builder->activations->is_sampled);
}

static void add_context(const struct builder *builder, const struct context_node *node)
{
	struct mapped_node above =
		node->parent ? *mapped_node_of(builder, node->parent) : (struct mapped_node){0};
	struct mapped_node *mapped = mapped_node_of(builder, node);
	struct activation *parent = mapped->nearest = above.nearest;
	struct code *code = code_of(builder, node);
	const struct insn *site = NULL;

	if (!code || (!builder->activations->is_sampled && !node->total_entries))
		return;
	if (above.is_own && location_module(node->site) == builder->module)
		site = code_insn_at(parent->code, location_address(node->site));
	if (site && site->target != code->function && builder->activations->is_sampled)
		restore_tail_calls(builder, node, code, &parent, &site);
	mapped->is_own = true;
	mapped->nearest = add_activation(builder, parent, can_call(site, code) ? site : NULL, code,
					 node->total_ns);
	mapped->nearest->is_under_root |= is_under_root(builder, node, code);
	mapped->nearest->has_counted_children = !builder->activations->is_sampled;
	mapped->nearest->entries = node->entries;
}

static void mark_start_up(const struct builder *builder)
{
	context_tree_for_each(node, builder->tree) {
		const struct code *code = code_of(builder, node);

		if (!code || strcmp(code->name, "main") != 0)
			continue;
		for (const struct context_node *up = node->parent; up; up = up->parent) {
			code = code_of(builder, up);
			mapped_node_of(builder, up)->leads_to_main =
				!code || strcmp(code->name, "main") != 0;
		}
	}
}

/* The activation that a row of the profile belongs to, or NULL if it is about another file. */
static struct activation *owner_of_row(const struct builder *builder, uint64_t context,
				       location_t location)
{
	const struct context_node *node = context_tree_find(builder->tree, context);
	const struct mapped_node *mapped = node ? mapped_node_of(builder, node) : NULL;

	return mapped && mapped->is_own && location_module(location) == builder->module
		       ? mapped->nearest
		       : NULL;
}

static void append_row(GArray **rows, const void *row, size_t size)
{
	if (!*rows)
		*rows = g_array_new(FALSE, FALSE, size);
	g_array_append_vals(*rows, row, 1);
}

static void add_runs_and_times(const struct builder *builder)
{
	const struct profile *profile = builder->tree->profile;

	table_for_each(const struct context_run, run, &profile->context_runs) {
		struct activation *owner = owner_of_row(builder, run->context, run->start);

		if (owner)
			append_row(&owner->runs, run, sizeof(*run));
	}
	table_for_each(const struct context_time, time, &profile->context_times) {
		struct activation *owner = owner_of_row(builder, time->context, time->at);

		if (owner)
			append_row(&owner->times, time, sizeof(*time));
	}
}

/*
 * The calls and the time of a function from one call site. Site 0 collects the contexts whose site
 * has no count of calls.
 */
struct call_edge {
	uint64_t site, function;
	uint64_t calls, ns;
};

static struct call_edge call_edge_of(struct table *edges, const struct activation *activation)
{
	struct call_edge edge = {activation->site ? activation->site->address : 0,
				 activation->code->function->address, .ns = activation->ns};

	if (!table_values(edges, &edge))
		edge.site = 0;
	return edge;
}

static void add_known_calls(const struct program *program, struct table *edges,
			    struct table *totals)
{
	pointers_for_each(const struct code, code, program->codes) {
		array_for_each(const struct code_call, call, code->calls) {
			struct call_edge row = {call->insn->address, call->callee->address,
						round_entries(call->count), 0};

			if (call->count <= 0)
				continue;
			table_add(edges, &row);
			row.site = 0;
			table_add(totals, &row);
		}
	}
}

/*
 * Sampled stacks give time, and not calls. So the calls of a site are divided among its contexts by
 * their time. A function's remaining entries go to its contexts whose site has no count or, if
 * there are none, to all sites in proportion.
 */
static void estimate_entries(const struct activations *activations)
{
	struct table edges, totals;

	table_init(&edges, sizeof(struct call_edge), 2);
	table_init(&totals, sizeof(struct call_edge), 2);
	add_known_calls(activations->program, &edges, &totals);
	pointers_for_each(const struct activation, activation, activations->all) {
		struct call_edge row = call_edge_of(&edges, activation);

		table_add(&edges, &row);
		/* A thread's first function is entered once, whatever was guessed. */
		if (!activation->site && activation_is_root(activation) &&
		    activation->code->has_guessed_entries)
			activation->code->entries = 0;
	}
	pointers_for_each(struct activation, activation, activations->all) {
		struct call_edge key = call_edge_of(&edges, activation),
				 any = {.function = key.function};
		const uint64_t *sums = table_values(&edges, &key),
			       *total = table_values(&totals, &any);
		double entries = activation->code->entries, known = total ? *total : 0;
		double calls = key.site ? sums[0] : entries - known;

		if (!table_values(&edges, &any))
			calls *= MAX(entries / known, 1);
		activation->entries = MAX(calls, 1) * activation->ns / sums[1];
	}
	table_done(&edges);
	table_done(&totals);
}

static void divide_counts(const struct activations *activations)
{
	pointers_for_each(const struct activation, activation, activations->all) {
		activation->code->context_entries += activation->entries;
		activation->code->contexts++;
	}
	pointers_for_each(struct activation, activation, activations->all) {
		struct code *code = activation->code;

		code->entries = code->unclaimed_entries = MAX(code->entries, code->context_entries);
		/*
		 * A function that was already running when the capture began has counts but no
		 * entries, so its contexts get equal shares.
		 */
		activation->share = code->entries > 0 ? activation->entries / code->entries
						      : 1.0 / code->contexts;
	}
}

static void free_activation(void *data)
{
	struct activation *activation = data;

	g_clear_pointer(&activation->runs, g_array_unref);
	g_clear_pointer(&activation->times, g_array_unref);
	g_free(activation);
}

static bool require_root(const struct activations *activations, char *const *globs, GError **error)
{
	const char *path = flow_module(activations->program->flow)->path;
	bool has_names = activations->all->len == 0;

	pointers_for_each(const struct activation, activation, activations->all) {
		if (activation->is_under_root)
			return true;
		has_names |= !activation->code->function->is_unnamed;
	}
	if (!has_names)
		return fail(error,
			    "the functions that ran in %s have no names; install its debug file, "
			    "or name the unstripped file with --binary",
			    path);
	if (globs && activations->all->len)
		return fail(error,
			    "--root matches no function that has a context in %s; it may have been "
			    "inlined, or never have run",
			    path);
	return fail(error,
		    "the profile has no call tree in %s; capture for longer, choose roots with "
		    "--root, or choose another file with --module",
		    path);
}

struct activations *activations_new(struct flow *flow, char *const *root_globs, GError **error)
{
	owned(context_tree) tree = context_tree_new(flow_profile(flow), root_globs);

	if (tree->entries == 0 && tree->samples == 0)
		return fail_null(error,
				 "the profile has no calling contexts; capture with --contexts");

	owned(activations) activations = g_new(struct activations, 1);
	g_autofree struct mapped_node *mapped_nodes = g_new0(struct mapped_node, tree->count);
	struct builder builder = {activations, tree, flow_module(flow)->number, mapped_nodes};

	*activations = (struct activations){program_new(flow),
					    g_ptr_array_new_with_free_func(free_activation),
					    .is_sampled = tree->entries == 0};
	mark_start_up(&builder);
	context_tree_for_each(node, tree)
		add_context(&builder, node);
	add_runs_and_times(&builder);
	if (activations->is_sampled)
		estimate_entries(activations);
	divide_counts(activations);
	return g_steal_pointer(&activations);
}

struct activations *activations_new_rooted(struct flow *flow, char *const *root_globs,
					   GError **error)
{
	owned(activations) activations = activations_new(flow, root_globs, error);

	return activations && require_root(activations, root_globs, error)
		       ? g_steal_pointer(&activations)
		       : NULL;
}

void activations_free(struct activations *activations)
{
	g_ptr_array_unref(activations->all);
	program_free(activations->program);
	g_free(activations);
}

void activation_add_runs(const struct activation *activation, double *counts)
{
	const struct code *code = activation->code;

	array_for_each(const struct context_run, run, activation->runs) {
		const struct insn *first = code_insn_at(code, location_address(run->start));
		const struct insn *last = code_insn_at(code, location_address(run->last));

		for (const struct insn *insn = first; first && last && insn <= last; insn++)
			counts[code_index(code, insn)] += run->count;
	}
}

/* If blocks were not counted, the entries of the callees still give the count of each call. */
static void count_children(const struct activation *activation, double *counts)
{
	const struct code *code = activation->code;

	array_for_each(const struct code_call, call, code->calls) {
		if (call->count > 0)
			counts[code_index(code, call->insn)] = 0;
	}
	activation_for_each_child(child, activation) {
		double *count = child->site ? &counts[code_index(code, child->site)] : NULL;

		if (count)
			*count = MAX(*count, 0) + child->entries;
	}
}

static void count_share(const struct activation *activation, double *counts)
{
	const struct code *code = activation->code;

	array_for_each(const struct insn, insn, code->insns) {
		double count = activation->share == SHARE_OF_REST ? MAX(insn->unclaimed, 0)
								  : activation->share * insn->count;

		counts[code_index(code, insn)] = insn->count < 0 ? COUNT_UNKNOWN : count;
	}
	if (!code->has_blocks && activation->has_counted_children)
		count_children(activation, counts);
}

void activation_claim_entries(const struct activation *activation)
{
	activation->code->unclaimed_entries -= activation->entries;
	activation->code->is_claimed = true;
}

double *activation_claim(const struct activation *activation)
{
	struct code *code = activation->code;
	double *counts = g_new0(double, code->insns->len + 1);

	(activation->runs ? activation_add_runs : count_share)(activation, counts);
	array_for_each(struct insn, insn, code->insns)
		insn->unclaimed -= counts[code_index(code, insn)];
	activation_claim_entries(activation);
	return counts;
}

bool activation_of_rest(struct code *code, struct activation *rest)
{
	*rest = (struct activation){code, .entries = code->unclaimed_entries,
				    .share = SHARE_OF_REST};
	return rest->entries >= 0.5 || (code->has_run && !code->is_claimed);
}
