#include "formats/samples/tree.h"

#include <string.h>

static int compare_places(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct sample_place *a = left, *b = right;

	return compare_numbers(a->offset, b->offset)
		       ?: compare_numbers(a->discriminator, b->discriminator);
}

static int compare_inlined(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct sample_function *a = left, *b = right;

	return compare_places(&a->call, &b->call, NULL)
		       ?: (a->name == b->name ? 0 : strcmp(a->name, b->name));
}

static void free_line(void *data)
{
	struct sample_line *line = data;

	g_clear_pointer(&line->targets, g_hash_table_unref);
	g_free(line);
}

static void free_function(void *data)
{
	struct sample_function *function = data;

	g_tree_unref(function->lines);
	g_tree_unref(function->inlined);
	g_free(function);
}

static struct sample_function *new_function(struct sample_place call, const char *name)
{
	struct sample_function *function = g_new0(struct sample_function, 1);

	function->call = call;
	function->name = name;
	function->lines = g_tree_new_full(compare_places, NULL, NULL, free_line);
	function->inlined = g_tree_new_full(compare_inlined, NULL, NULL, free_function);
	return function;
}

struct sample_tree *sample_tree_new(void)
{
	struct sample_tree *tree = g_new0(struct sample_tree, 1);

	tree->functions = g_hash_table_new_full(NULL, NULL, NULL, free_function);
	tree->names = g_string_chunk_new(1 << 16);
	return tree;
}

void sample_tree_free(struct sample_tree *tree)
{
	g_hash_table_unref(tree->functions);
	g_string_chunk_free(tree->names);
	g_free(tree);
}

struct sample_function *sample_tree_function(struct sample_tree *tree, const char *name)
{
	struct sample_function *function = g_hash_table_lookup(tree->functions, name);

	if (!function) {
		function = new_function((struct sample_place){0}, name);
		g_hash_table_insert(tree->functions, (char *)name, function);
	}
	return function;
}

struct sample_function *sample_function_inlined(struct sample_function *caller,
						struct sample_place call, const char *name)
{
	struct sample_function key = {.call = call, .name = name};
	struct sample_function *function = g_tree_lookup(caller->inlined, &key);

	if (!function) {
		function = new_function(call, name);
		g_tree_insert(caller->inlined, function, function);
	}
	return function;
}

struct sample_line *sample_function_line(struct sample_function *function,
					 struct sample_place place)
{
	struct sample_line *line = g_tree_lookup(function->lines, &place);

	if (!line) {
		line = g_new0(struct sample_line, 1);
		line->place = place;
		g_tree_insert(function->lines, &line->place, line);
	}
	return line;
}

void sample_line_add_target(struct sample_line *line, const char *name, uint64_t count)
{
	if (!line->targets)
		line->targets = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	struct sample_target *target = g_hash_table_lookup(line->targets, name);

	if (!target) {
		target = g_new0(struct sample_target, 1);
		target->name = name;
		g_hash_table_insert(line->targets, (char *)name, target);
	}
	target->count = saturating_add(target->count, count);
}

/* Returns the function's highest count. */
static uint64_t drop_unseen_calls(struct sample_function *function, uint64_t least)
{
	g_autoptr(GPtrArray) dropped = g_ptr_array_new();
	uint64_t most = 0;

	sample_for_each(struct sample_function, inlined, function->inlined) {
		uint64_t count = drop_unseen_calls((struct sample_function *)inlined, least);

		most = MAX(most, count);
		if (count >= least)
			continue;

		struct sample_line *line = sample_function_line(function, inlined->call);
		line->count = MAX(line->count, count);
		g_ptr_array_add(dropped, (void *)inlined);
	}
	pointers_for_each(const struct sample_function, inlined, dropped)
		g_tree_remove(function->inlined, inlined);
	sample_for_each(struct sample_line, line, function->lines)
		most = MAX(most, line->count);
	return most;
}

void sample_tree_drop_unseen_calls(struct sample_tree *tree, uint64_t least)
{
	g_autoptr(GList) functions = g_hash_table_get_values(tree->functions);

	for (GList *item = functions; item; item = item->next)
		drop_unseen_calls(item->data, least);
}

static int rank_functions(const void *left, const void *right)
{
	const struct sample_function *a = left, *b = right;

	return compare_numbers(b->total, a->total) ?: strcmp(a->name, b->name);
}

GList *sample_tree_ranking(const struct sample_tree *tree)
{
	return g_list_sort(g_hash_table_get_values(tree->functions), rank_functions);
}

static int rank_targets(const void *left, const void *right)
{
	const struct sample_target *a = left, *b = right;

	return compare_numbers(b->count, a->count) ?: strcmp(a->name, b->name);
}

GList *sample_line_ranking(const struct sample_line *line)
{
	return line->targets ? g_list_sort(g_hash_table_get_values(line->targets), rank_targets)
			     : NULL;
}
