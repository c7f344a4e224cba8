#include "report/report.h"

#include <string.h>

#include "base/text.h"

bool parse_sort_key(const char *text, enum sort_key *key, GError **error)
{
	static const char *const names[] = {[SORT_TIME] = "time",
					    [SORT_ENTRIES] = "entries",
					    [SORT_EXTERNAL] = "external",
					    [SORT_NAME] = "name"};
	g_autofree char *trimmed = g_strstrip(g_strdup(text));

	for (*key = 0; *key < G_N_ELEMENTS(names); (*key)++) {
		if (g_ascii_strcasecmp(trimmed, names[*key]) == 0)
			return true;
	}
	return fail_usage(error, "cannot sort by '%s'; choose time, entries, external or name",
			  text);
}

static int compare_nodes(const void *a, const void *b, void *data)
{
	struct node *left = *(struct node *const *)a, *right = *(struct node *const *)b;
	enum sort_key key = *(enum sort_key *)data;
	int order = 0;

	if (key == SORT_TIME)
		order = compare_numbers(right->ns, left->ns);
	else if (key == SORT_EXTERNAL)
		order = figure_compare(&left->external_entries, &right->external_entries);
	else if (key == SORT_NAME)
		order = strcmp(node_name(left), node_name(right));
	return order ?: compare_numbers(right->entries.count, left->entries.count)
		     ?: compare_numbers(node_ran(right), node_ran(left))
		     ?: compare_numbers(left, right);
}

void sort_nodes(GPtrArray *nodes, enum sort_key key)
{
	g_ptr_array_sort_with_data(nodes, compare_nodes, &key);
}

/* "ns::f" names every overload of it, and so "ns::f(int)". */
static bool has_name(struct node *node, const char *wanted)
{
	const char *name = node_name(node);
	size_t length = strlen(wanted);

	if (node->symbol && strcmp(node->symbol->name, wanted) == 0)
		return true;
	return strncmp(name, wanted, length) == 0 &&
	       (!name[length] || (name[length] == '(' && !node_has_flag(node, SYMBOL_COLD_PART)));
}

static bool matches_glob(struct node *node, const char *glob)
{
	return node->symbol &&
	       text_symbol_matches((const char *[]){glob, NULL}, node->symbol->name);
}

static bool contains_text(struct node *node, const char *text)
{
	return strcasestr(node_name(node), text);
}

static GPtrArray *filter_nodes(GPtrArray *nodes, bool (*test)(struct node *, const char *),
			       const char *text)
{
	GPtrArray *kept = g_ptr_array_new();

	for (unsigned i = 0; i < nodes->len; i++) {
		if (test(nodes->pdata[i], text))
			g_ptr_array_add(kept, nodes->pdata[i]);
	}
	return kept;
}

/* A name comes before a glob, since C++ names are full of * and []. */
static GPtrArray *find_functions(GPtrArray *nodes, const char *text, GError **error)
{
	g_autofree char *name = g_strstrip(g_strdup(text));
	g_autoptr(GPtrArray) named = filter_nodes(nodes, has_name, name);
	if (named->len > 0)
		return g_steal_pointer(&named);

	g_autoptr(GPtrArray) matching = filter_nodes(nodes, matches_glob, name);
	if (matching->len > 0)
		return g_steal_pointer(&matching);

	g_autoptr(GPtrArray) similar = filter_nodes(nodes, contains_text, name);
	if (similar->len > 0)
		return fail_null(error, "the profile has no function '%s'; did you mean '%.200s'?",
				 name, node_name(similar->pdata[0]));
	return fail_null(error,
			 "the profile has no function '%s'; it holds only those that were sampled "
			 "or probed, which 'bpfprof report --limit 0' lists",
			 name);
}

bool report_includes_module(const struct report *report, const struct module *module)
{
	const char *glob = report->options.module;

	return !glob || (module && module_matches(glob, module->id, module->path));
}

static GPtrArray *choose_by_module(const struct report *report, GError **error)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	bool is_included = false, found_module = false;

	array_for_each(struct node, node, report->graph->nodes) {
		if (!node->symbol)
			is_included = report_includes_module(report, node->module);
		found_module |= is_included;
		if (is_included && (node->symbol || node_ran(node)))
			g_ptr_array_add(nodes, node);
	}
	if (!found_module)
		return fail_null(
			error, "no module of the profile matches '%s'; 'bpfprof report' lists them",
			report->options.module);
	sort_nodes(nodes, report->options.sort);
	return g_steal_pointer(&nodes);
}

static size_t node_index(const struct report *report, const struct node *node)
{
	return node - &g_array_index(report->graph->nodes, struct node, 0);
}

struct report *report_new(const struct profile *profile, const struct report_options *options,
			  GError **error)
{
	owned(report) report = g_new0(struct report, 1);

	report->profile = profile;
	report->options = *options;
	report->graph = call_graph_new(profile);

	g_autoptr(GPtrArray) nodes = choose_by_module(report, error);
	report->functions = nodes && options->function
				    ? find_functions(nodes, options->function, error)
				    : g_steal_pointer(&nodes);
	if (!report->functions)
		return NULL;
	report->is_chosen = g_new0(bool, report->graph->nodes->len);
	for (unsigned i = 0; i < report->functions->len; i++)
		report->is_chosen[node_index(report, report->functions->pdata[i])] = true;
	return g_steal_pointer(&report);
}

void report_free(struct report *report)
{
	g_clear_pointer(&report->functions, g_ptr_array_unref);
	g_free(report->is_chosen);
	call_graph_free(report->graph);
	g_free(report);
}

bool report_includes(const struct report *report, const struct node *node)
{
	return report->is_chosen[node_index(report, node)];
}
