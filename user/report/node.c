#include "report/node.h"

#include <string.h>

#include "base/text.h"

/* Each module's nodes start with the one for its code without symbols. */
static void add_nodes(struct nodes *nodes)
{
	const struct profile *profile = nodes->profile;

	nodes->all = array_new(struct node);
	nodes->firsts = g_new0(uint32_t, profile->modules->len + 1);
	g_array_set_size(nodes->all, 1);
	for (uint32_t number = 1; number <= profile->modules->len; number++) {
		struct node node = {.module = profile->modules->pdata[number - 1]};

		nodes->firsts[number] = nodes->all->len;
		g_array_append_val(nodes->all, node);
		array_for_each(const struct symbol, symbol, node.module->symbols) {
			node.symbol = symbol;
			node.probed = profile_counted(profile, node_location(&node));
			g_array_append_val(nodes->all, node);
		}
	}
}

/*
 * Finds the function that each cold part, named "f.cold" or "f.cold.1", was split from. If two
 * functions have that name, the part is joined to neither.
 */
static void join_cold_parts(struct nodes *nodes)
{
	g_autoptr(GHashTable) wholes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	array_for_each(struct node, node, nodes->all) {
		if (!node->probed || !node->probed->exact_edge_captures)
			continue;

		char *key = g_strdup_printf("%u %s", node->module->number, node->symbol->name);
		g_hash_table_replace(wholes, key, g_hash_table_contains(wholes, key) ? NULL : node);
	}
	array_for_each(struct node, node, nodes->all) {
		const char *end = node_has_flag(node, SYMBOL_COLD_PART)
					  ? g_strrstr(node->symbol->name, ".cold")
					  : NULL;
		if (!end)
			continue;

		g_autofree char *key =
			g_strdup_printf("%u %.*s", node->module->number,
					(int)(end - node->symbol->name), node->symbol->name);
		node->whole = g_hash_table_lookup(wholes, key);
	}
}

void nodes_init(struct nodes *nodes, const struct profile *profile)
{
	nodes->profile = profile;
	add_nodes(nodes);
	join_cold_parts(nodes);
}

void nodes_done(struct nodes *nodes)
{
	array_for_each(struct node, node, nodes->all)
		g_free(node->name);
	g_array_unref(nodes->all);
	g_free(nodes->firsts);
}

struct node *nodes_at(const struct nodes *nodes, location_t location)
{
	struct node *first =
		&g_array_index(nodes->all, struct node, nodes->firsts[location_module(location)]);
	const struct symbol *symbol =
		location_address(location) ? profile_symbol_at(nodes->profile, location) : NULL;

	return symbol ? first + 1 + (symbol - (struct symbol *)(void *)first->module->symbols->data)
		      : first;
}

const char *node_name(struct node *node)
{
	if (!node->symbol)
		return "[unknown]";
	if (!node->name)
		node->name = text_demangle(node->symbol->name);
	return node->name;
}

const char *module_name(const struct module *module)
{
	const char *slash = strrchr(module->path, '/');

	return slash ? slash + 1 : module->path;
}

bool module_is_generated(const struct module *module)
{
	return g_str_has_prefix(module->id, "jit-");
}

const char *node_module_name(const struct node *node)
{
	return node->module ? module_name(node->module) : "[unknown]";
}

location_t node_location(const struct node *node)
{
	return location_make(node->module ? node->module->number : 0,
			     node->symbol ? node->symbol->address : 0);
}

/*
 * Entries alone do not tell: a cold part, a bypassed PLT stub and a loop that began before the
 * capture all run without one.
 */
bool node_ran(const struct node *node)
{
	return node->samples || node->kernel_samples || node->branch_weight ||
	       node->has_counted_runs || node->entries.count || node->caller_count ||
	       node->callee_count;
}

bool node_has_exact_edges(const struct node *node)
{
	const struct counted_function *probed = node->whole ? node->whole->probed : node->probed;

	return probed && covers_all_captures(probed->exact_edge_captures, node->module);
}

const char *node_note(const struct node *node)
{
	if (!node->symbol)
		return "no symbol covers this code";
	if (*node->symbol->note || node->entries.quality != QUALITY_NOT_COUNTED)
		return node->symbol->note;
	if (node_has_flag(node, SYMBOL_COLD_PART))
		return "the cold part of another function has no entries";
	if (node_has_flag(node, SYMBOL_PLT_STUB))
		return "a PLT stub has no entries";
	return "it had no probe, and no sample showed a call to it";
}
