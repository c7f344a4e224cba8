#include "profile/context_tree.h"

#include "base/text.h"
#include "base/units.h"

/* Ids are stored in profiles, so this never changes. */
uint64_t context_hash(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

/* Hashes the module's id and not its number, since numbers differ between profiles. */
static uint64_t mix_location(const struct profile *profile, uint64_t hash, location_t location)
{
	const struct module *module = profile_module(profile, location_module(location));
	const char *id = module ? module->id : "";

	for (size_t left = strlen(id), taken; left > 0; id += taken, left -= taken) {
		uint64_t word = 0;

		taken = MIN(left, sizeof(word));
		memcpy(&word, id, taken);
		hash = context_hash(hash, word);
	}
	return context_hash(hash + 1, location_address(location));
}

uint64_t profile_add_context(struct profile *profile, uint64_t parent, location_t site,
			     location_t function)
{
	uint64_t id = mix_location(profile, mix_location(profile, parent, site), function);
	struct context row = {function, site, MAX(id, CONTEXT_CALLERS_UNKNOWN + 1), parent};

	table_add(&profile->contexts, &row);
	return row.id;
}

struct context_node *context_tree_find(const struct context_tree *tree, uint64_t id)
{
	return g_hash_table_lookup(tree->by_id, GSIZE_TO_POINTER(id));
}

static void add_node(struct context_tree *tree, const struct context *row,
		     struct context_node *parent)
{
	struct context_node *node = &tree->nodes[tree->count];

	if (context_tree_find(tree, row->id))
		return;
	tree->count++;
	*node = (struct context_node){.id = row->id, .function = row->function, .site = row->site};
	g_hash_table_insert(tree->by_id, GSIZE_TO_POINTER(row->id), node);
	if (!parent || parent->depth + 1 == MAX_CONTEXT_DEPTH) {
		node->is_partial = row->parent != CONTEXT_OUTERMOST;
		return;
	}
	node->parent = parent;
	node->depth = parent->depth + 1;
	node->is_partial = parent->is_partial;
	node->next_sibling = parent->first_child;
	parent->first_child = node;
}

/* A row as its parent's child. */
struct child {
	uint64_t parent;
	const struct context *row;
};

/* Adds the children of the nodes from `*next` on, then theirs, and so on. */
static void add_descendants(struct context_tree *tree, GArray *children, size_t *next)
{
	for (; *next < tree->count; (*next)++) {
		struct context_node *node = &tree->nodes[*next];

		for (size_t i = array_rank(children, node->id); i > 0; i--) {
			const struct child *child = &g_array_index(children, struct child, i - 1);

			if (child->parent != node->id)
				break;
			add_node(tree, child->row, node);
		}
	}
}

static void add_nodes(struct context_tree *tree)
{
	const struct table *rows = &tree->profile->contexts;
	g_autoptr(GArray) children = array_new(struct child);
	size_t next = 0;

	table_for_each(const struct context, row, rows) {
		struct child child = {row->parent, row};

		if (row->parent <= CONTEXT_CALLERS_UNKNOWN)
			add_node(tree, row, NULL);
		else
			g_array_append_val(children, child);
	}
	g_array_sort(children, compare_leading_keys);
	add_descendants(tree, children, &next);
	/*
	 * The remaining rows have no parent or are their own ancestors, as only happens in a
	 * damaged file.
	 */
	table_for_each(const struct context, row, rows) {
		add_node(tree, row, NULL);
		add_descendants(tree, children, &next);
	}
}

static GHashTable *chosen_functions(const struct profile *profile, char *const *globs)
{
	GHashTable *chosen = g_hash_table_new(NULL, NULL);
	location_t previous = LOCATION_UNKNOWN;

	if (!globs) {
		table_for_each(const struct context_root, root, &profile->context_roots)
			g_hash_table_add(chosen, GSIZE_TO_POINTER(root->function));
		return chosen;
	}
	table_for_each(const struct context, row, &profile->contexts) {
		const struct symbol *symbol = row->function == previous
						      ? NULL
						      : profile_symbol_at(profile, row->function);

		if (symbol && text_symbol_matches((const char *const *)globs, symbol->name))
			g_hash_table_add(chosen, GSIZE_TO_POINTER(row->function));
		previous = row->function;
	}
	return chosen;
}

static void mark_roots(struct context_tree *tree, char *const *globs)
{
	g_autoptr(GHashTable) chosen = chosen_functions(tree->profile, globs);

	tree->has_chosen_roots = globs || g_hash_table_size(chosen) > 0;
	context_tree_for_each(node, tree) {
		if (node->parent && node->parent->root)
			node->root = node->parent->root;
		else if (!tree->has_chosen_roots ||
			 g_hash_table_contains(chosen, GSIZE_TO_POINTER(node->function)))
			node->root = node;
	}
}

static void add_counts(struct context_tree *tree)
{
	table_for_each(const struct context_entry, row, &tree->profile->context_entries) {
		struct context_node *node = context_tree_find(tree, row->context);

		if (node)
			node->entries = row->entries;
	}
	table_for_each(const struct context_time, row, &tree->profile->context_times) {
		struct context_node *node = context_tree_find(tree, row->context);

		if (node) {
			add_to(&node->samples, row->samples);
			add_to(&node->ns, row->ns);
		}
	}
	for (size_t i = tree->count; i > 0; i--) {
		struct context_node *node = &tree->nodes[i - 1];

		add_to(&node->total_entries, node->entries);
		add_to(&node->total_ns, node->ns);
		add_to(node->parent ? &node->parent->total_entries : &tree->entries,
		       node->total_entries);
		add_to(node->parent ? &node->parent->total_ns : &tree->ns, node->total_ns);
		add_to(&tree->samples, node->samples);
		if (node->is_partial) {
			add_to(&tree->partial_entries, node->entries);
			add_to(&tree->partial_samples, node->samples);
		}
	}
}

struct context_tree *context_tree_new(const struct profile *profile, char *const *root_globs)
{
	struct context_tree *tree = g_new0(struct context_tree, 1);

	tree->profile = profile;
	tree->nodes = g_new(struct context_node, profile->contexts.rows->len + 1);
	tree->by_id = g_hash_table_new(NULL, NULL);
	add_nodes(tree);
	mark_roots(tree, root_globs);
	add_counts(tree);
	return tree;
}

void context_tree_free(struct context_tree *tree)
{
	g_hash_table_unref(tree->by_id);
	g_free(tree->nodes);
	g_free(tree);
}

bool context_called_by_parent(const struct profile *profile, const struct context_node *node)
{
	if (!node->parent || location_module(node->site) != location_module(node->parent->function))
		return false;

	const struct symbol *caller = profile_symbol_at(profile, node->site);

	return caller == profile_symbol_at(profile, node->parent->function) ||
	       (caller && caller->flags & SYMBOL_COLD_PART);
}

size_t context_callers(const struct profile *profile, const struct context_node *node,
		       struct stack_frame frames[MAX_STACK_FRAMES - 1])
{
	size_t count = 0;

	for (; context_caller(node); node = node->parent) {
		frames[count++] = (struct stack_frame){.at = node->site};
		if (!context_called_by_parent(profile, node))
			frames[count++] = (struct stack_frame){node->parent->function, true};
	}
	if (!node->parent && node->is_partial) {
		if (node->site != LOCATION_UNKNOWN)
			frames[count++] = (struct stack_frame){.at = node->site};
		frames[count++] = (struct stack_frame){.at = LOCATION_UNKNOWN};
	}
	return count;
}

char *profile_describe_coverage(const struct profile *profile, enum total part)
{
	uint64_t ns = profile->totals[part], all_ns = profile->totals[TOTAL_CPU_NS];
	const char *kind = part == TOTAL_HEAP_CPU_NS		? "allocations"
			   : part == TOTAL_EXACT_CONTEXT_CPU_NS ? "entries by context"
								: "sampled stacks";

	if (ns == 0 || ns >= all_ns)
		return NULL;
	return g_strdup_printf("%s were recorded for only %s of the %s of CPU time (%.3g%%)", kind,
			       format_duration(ns).text, format_duration(all_ns).text,
			       100.0 * ns / all_ns);
}

bool heap_site_is_exact(const struct profile *profile, const struct heap_site *site)
{
	/*
	 * If blocks were sampled, small ones may have been missed even at a site whose samples each
	 * stand for one block.
	 */
	return site->blocks == site->samples && !profile->totals[TOTAL_SAMPLED_HEAP_CAPTURES] &&
	       !profile->totals[TOTAL_WEIGHTED_CAPTURES] && !profile->losses[LOSS_HEAP_EVENT];
}

void heap_site_add(struct heap_site *sum, const struct heap_site *site)
{
	for (size_t i = offsetof(struct heap_site, samples) / sizeof(uint64_t);
	     i < sizeof(*site) / sizeof(uint64_t); i++)
		add_to((uint64_t *)sum + i, ((const uint64_t *)site)[i]);
}

char *profile_name_at(const struct profile *profile, location_t location)
{
	const struct symbol *symbol = profile_symbol_at(profile, location);
	const struct module *module = profile_module(profile, location_module(location));

	if (symbol)
		return text_plain_name(symbol->name);

	g_autofree char *file = g_path_get_basename(module ? module->path : "unknown");
	return *file == '[' ? g_steal_pointer(&file) : g_strdup_printf("[%s]", file);
}
