#include "formats/ctxprof/activation.h"

#include "profile/context_tree.h"

/* How many tail calls in a row a sampled stack can lack and still be placed. */
#define MOST_BRIDGED_CALLS 3

/* In place of a share: whatever is unclaimed. */
#define SHARE_OF_REST (-1.0)

/* What a context became. */
struct image {
	struct activation *nearest; /* Itself or, if it lies in another file, its nearest caller. */
	bool is_own, leads_to_main;
};

struct builder {
	struct activations *activations;
	const struct context_tree *tree;
	uint32_t module;
	struct image *images; /* Indexed like the tree's nodes. */
};

static struct image *image_of(const struct builder *builder, const struct context_node *node)
{
	return &builder->images[context_index(builder->tree, node)];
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
					 const struct step *site, struct code *code, uint64_t ns)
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

/* A call in the search for a chain of them. */
struct link {
	const struct code_call *call;
	guint previous, length;
};

static void add_links(GArray *links, GHashTable *reached, const struct code *code,
		      const struct step *site, struct link link)
{
	array_for_each(const struct code_call, call, code->calls) {
		bool is_tail_call = call->step->transfer != TRANSFER_CALL &&
				    call->step->transfer != TRANSFER_INDIRECT_CALL;

		link.call = call;
		if ((site ? call->step == site : is_tail_call) &&
		    g_hash_table_add(reached, (void *)call->callee))
			g_array_append_val(links, link);
	}
}

/* Returns the caller for the link's callee, after adding those that come before it. */
static struct activation *follow_links(const struct builder *builder, GArray *links,
				       const struct link *link, struct activation *parent,
				       uint64_t ns)
{
	if (link->length == 1)
		return parent;

	const struct link *previous = &g_array_index(links, struct link, link->previous);

	return add_activation(
		builder, follow_links(builder, links, previous, parent, ns), previous->call->step,
		program_code(builder->activations->program, previous->call->callee), ns);
}

/* A stack lacks the functions that left by a tail call, but their code shows them. */
static void bridge_tail_calls(const struct builder *builder, const struct context_node *node,
			      const struct code *code, struct activation **parent,
			      const struct step **site)
{
	g_autoptr(GArray) links = array_new(struct link);
	g_autoptr(GHashTable) reached = g_hash_table_new(NULL, NULL);

	add_links(links, reached, (*parent)->code, *site, (struct link){.length = 1});
	for (guint i = 0; i < links->len; i++) {
		struct link link = g_array_index(links, struct link, i);

		if (link.call->callee == code->function) {
			*parent = follow_links(builder, links, &link, *parent, node->total_ns);
			*site = link.call->step;
			return;
		}
		if (link.length <= MOST_BRIDGED_CALLS)
			add_links(links, reached,
				  program_code(builder->activations->program, link.call->callee),
				  NULL, (struct link){NULL, i, link.length + 1});
	}
}

static bool can_call(const struct step *site, const struct code *code)
{
	return site && site->site != NO_SITE &&
	       (site->target == code->function || site->transfer == TRANSFER_INDIRECT_CALL ||
		site->transfer == TRANSFER_INDIRECT_JUMP);
}

/* Unless roots are chosen, they are main() and what threads start with. */
static bool is_under_root(const struct builder *builder, const struct context_node *node,
			  const struct code *code)
{
	static const char *const c_runtime[] = {"_start",
						"_init",
						"_fini",
						"frame_dummy",
						"register_tm_clones",
						"deregister_tm_clones",
						"__do_global_dtors_aux",
						NULL};

	if (builder->tree->has_chosen_roots)
		return node->root;
	return !image_of(builder, node)->leads_to_main && !code->function->is_unnamed &&
	       !g_strv_contains(c_runtime, code->name) &&
	       !(node->is_partial && builder->activations->is_sampled);
}

static void add_context(const struct builder *builder, const struct context_node *node)
{
	struct image above = node->parent ? *image_of(builder, node->parent) : (struct image){0};
	struct image *image = image_of(builder, node);
	struct activation *parent = image->nearest = above.nearest;
	struct code *code = code_of(builder, node);
	const struct step *site = NULL;

	if (!code || (!builder->activations->is_sampled && !node->total_entries))
		return;
	if (above.is_own && location_module(node->site) == builder->module)
		site = code_step_at(parent->code, location_address(node->site));
	if (site && site->target != code->function && builder->activations->is_sampled)
		bridge_tail_calls(builder, node, code, &parent, &site);
	image->is_own = true;
	image->nearest = add_activation(builder, parent, can_call(site, code) ? site : NULL, code,
					node->total_ns);
	image->nearest->is_under_root |= is_under_root(builder, node, code);
	image->nearest->has_counted_children = !builder->activations->is_sampled;
	image->nearest->entries = node->entries;
}

static void mark_start_up(const struct builder *builder)
{
	context_tree_for_each(node, builder->tree) {
		const struct code *code = code_of(builder, node);

		if (!code || strcmp(code->name, "main") != 0)
			continue;
		for (const struct context_node *up = node->parent; up; up = up->parent) {
			code = code_of(builder, up);
			image_of(builder, up)->leads_to_main =
				!code || strcmp(code->name, "main") != 0;
		}
	}
}

/* The activation that a row of the profile belongs to, or NULL if it is about another file. */
static struct activation *owner_of_row(const struct builder *builder, uint64_t context,
				       location_t location)
{
	const struct context_node *node = context_tree_find(builder->tree, context);
	const struct image *image = node ? image_of(builder, node) : NULL;

	return image && image->is_own && location_module(location) == builder->module
		       ? image->nearest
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

/* How a function was reached: from one site or, if that is 0, in ways that have no count. */
struct arrival {
	uint64_t site, function;
	uint64_t calls, ns;
};

static struct arrival arrival_of(struct table *arrivals, const struct activation *activation)
{
	struct arrival arrival = {activation->site ? activation->site->address : 0,
				  activation->code->function->address, .ns = activation->ns};

	if (!table_values(arrivals, &arrival))
		arrival.site = 0;
	return arrival;
}

static void add_known_calls(const struct program *program, struct table *arrivals,
			    struct table *totals)
{
	pointers_for_each(const struct code, code, program->codes) {
		array_for_each(const struct code_call, call, code->calls) {
			struct arrival row = {call->step->address, call->callee->address,
					      round_entries(call->count), 0};

			if (call->count <= 0)
				continue;
			table_add(arrivals, &row);
			row.site = 0;
			table_add(totals, &row);
		}
	}
}

/*
 * Stacks count no calls. Those of a site are divided among its contexts by their time. A function's
 * other entries go to its contexts that have no count or, failing those, to all sites alike.
 */
static void estimate_entries(const struct activations *activations)
{
	struct table arrivals, totals;

	table_init(&arrivals, sizeof(struct arrival), 2);
	table_init(&totals, sizeof(struct arrival), 2);
	add_known_calls(activations->program, &arrivals, &totals);
	pointers_for_each(const struct activation, activation, activations->all) {
		struct arrival row = arrival_of(&arrivals, activation);

		table_add(&arrivals, &row);
		/* What a thread starts with is entered once. */
		if (!activation->site && activation_is_root(activation) &&
		    activation->code->has_guessed_entries)
			activation->code->entries = 0;
	}
	pointers_for_each(struct activation, activation, activations->all) {
		struct arrival key = arrival_of(&arrivals, activation),
			       any = {.function = key.function};
		const uint64_t *sums = table_values(&arrivals, &key),
			       *total = table_values(&totals, &any);
		double entries = activation->code->entries, known = total ? *total : 0;
		double calls = key.site ? sums[0] : entries - known;

		if (!table_values(&arrivals, &any))
			calls *= MAX(entries / known, 1);
		activation->entries = MAX(calls, 1) * activation->ns / sums[1];
	}
	table_done(&arrivals);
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
		/* What was running when the capture began has counts, but no entries. */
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
	g_autofree struct image *images = g_new0(struct image, tree->count);
	struct builder builder = {activations, tree, flow_module(flow)->number, images};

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
		const struct step *first = code_step_at(code, location_address(run->start));
		const struct step *last = code_step_at(code, location_address(run->last));

		for (const struct step *step = first; first && last && step <= last; step++)
			counts[code_index(code, step)] += run->count;
	}
}

/* Without blocks, the entries of its children still say how often it made each call. */
static void count_children(const struct activation *activation, double *counts)
{
	const struct code *code = activation->code;

	array_for_each(const struct code_call, call, code->calls) {
		if (call->count > 0)
			counts[code_index(code, call->step)] = 0;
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

	array_for_each(const struct step, step, code->steps) {
		double count = activation->share == SHARE_OF_REST ? MAX(step->unclaimed, 0)
								  : activation->share * step->count;

		counts[code_index(code, step)] = step->count < 0 ? COUNT_UNKNOWN : count;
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
	double *counts = g_new0(double, code->steps->len + 1);

	(activation->runs ? activation_add_runs : count_share)(activation, counts);
	array_for_each(struct step, step, code->steps)
		step->unclaimed -= counts[code_index(code, step)];
	activation_claim_entries(activation);
	return counts;
}

bool activation_of_rest(struct code *code, struct activation *rest)
{
	*rest = (struct activation){code, .entries = code->unclaimed_entries,
				    .share = SHARE_OF_REST};
	return rest->entries >= 0.5 || (code->has_run && !code->is_claimed);
}
