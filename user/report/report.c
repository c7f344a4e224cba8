#include "report/report.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "report/annotator.h"

#define TERMINAL_ROWS 15

bool choose_limit(int given, bool is_for_programs, size_t *limit, GError **error)
{
	if (given == NO_LIMIT_GIVEN)
		given = is_for_programs ? 0 : TERMINAL_ROWS;
	*limit = given ? (size_t)given : SIZE_MAX;
	return given >= 0 || fail_usage(error, "--limit takes a number of rows, or 0 for all");
}

bool parse_sort_key(const char *text, enum sort_key *key, GError **error)
{
	static const char *const names[] = {
		[SORT_TIME] = "time", [SORT_ENTRIES] = "entries", [SORT_EXTERNAL] = "external",
		[SORT_NAME] = "name", [SORT_USER] = "user",	  [SORT_KERNEL] = "kernel"};
	g_autofree char *trimmed = g_strstrip(g_strdup(text));

	for (*key = 0; *key < G_N_ELEMENTS(names); (*key)++) {
		if (g_ascii_strcasecmp(trimmed, names[*key]) == 0)
			return true;
	}
	return fail_usage(
		error, "cannot sort by '%s'; choose time, user, kernel, entries, external or name",
		text);
}

static int compare_nodes(const void *a, const void *b, void *data)
{
	struct node *left = *(struct node *const *)a, *right = *(struct node *const *)b;
	enum sort_key key = *(enum sort_key *)data;
	int order = 0;

	if (key == SORT_TIME)
		order = compare_numbers(right->user_share + right->kernel_share,
					left->user_share + left->kernel_share);
	else if (key == SORT_USER)
		order = compare_numbers(right->ns, left->ns);
	else if (key == SORT_KERNEL)
		order = compare_numbers(right->kernel_ns, left->kernel_ns);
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

/* A name without parameters matches every overload, so "ns::f" matches "ns::f(int)". */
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

/* Reports make a name printable. They may leave out its return type, or add its module. */
static bool is_shown_as(struct node *node, const char *glob)
{
	g_autofree char *name = text_printable(node_name(node));
	g_autofree char *module = text_printable(node_module_name(node));
	g_autofree char *label = g_strdup_printf("%s [%s]", name, module);
	g_autofree char *typed = g_strconcat("* ", glob, NULL);

	return fnmatch(glob, name, 0) == 0 || fnmatch(glob, label, 0) == 0 ||
	       (strchr(glob, '(') && fnmatch(typed, name, 0) == 0);
}

/* A shortened name has ".." where the terminal left something out, or an ellipsis on the page. */
static char *glob_of_shown_name(const char *shown)
{
	GString *glob = g_string_new(NULL);

	for (const char *at = shown; *at; at++)
		g_string_append_printf(glob, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	g_string_replace(glob, "...", "*", 0);
	g_string_replace(glob, "..", "*", 0);
	g_string_replace(glob, "\u2026", "*", 0);
	return g_string_free(glob, FALSE);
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

/*
 * The text is first tried as a plain name and only then as a glob, since C++ names are full of *
 * and [].
 */
static GPtrArray *find_functions(GPtrArray *nodes, const char *text, GError **error)
{
	g_autofree char *name = g_strstrip(g_strdup(text));
	g_autoptr(GPtrArray) named = filter_nodes(nodes, has_name, name);
	if (named->len > 0)
		return g_steal_pointer(&named);

	g_autoptr(GPtrArray) matching = filter_nodes(nodes, matches_glob, name);
	if (matching->len > 0)
		return g_steal_pointer(&matching);

	g_autofree char *glob = glob_of_shown_name(name);
	g_autoptr(GPtrArray) shown = filter_nodes(nodes, is_shown_as, glob);
	if (shown->len > 0)
		return g_steal_pointer(&shown);

	g_autoptr(GPtrArray) similar = filter_nodes(nodes, contains_text, name);
	if (similar->len > 0)
		return fail_null(error, "the profile has no function '%s'; did you mean '%.200s'?",
				 name, node_name(similar->pdata[0]));
	return fail_null(error,
			 "the profile has no function '%s'; it holds only those that were sampled "
			 "or probed, which 'bpfprof report --limit 0' lists",
			 name);
}

static bool matches_module(const char *glob, const struct module *module)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(glob));

	return module_matches(trimmed, module->id, module->path);
}

bool report_includes_module(const struct report *report, const struct module *module)
{
	for (GStrv glob = report->options.modules; module && glob && *glob; glob++) {
		if (matches_module(*glob, module))
			return true;
	}
	return !report->options.modules;
}

bool report_optimizes_module(const struct report *report, const struct module *module)
{
	return report->options.modules ? report_includes_module(report, module)
				       : module && module->is_main;
}

static bool check_module_glob(const struct profile *profile, const char *glob, GError **error)
{
	pointers_for_each(const struct module, module, profile->modules) {
		if (matches_module(glob, module))
			return true;
	}
	return fail(error, "no module of the profile matches '%s'; 'bpfprof report' lists them",
		    glob);
}

static GPtrArray *choose_by_module(const struct report *report)
{
	GPtrArray *nodes = g_ptr_array_new();
	bool is_included = false;

	array_for_each(struct node, node, report->graph->nodes.all) {
		if (!node->symbol)
			is_included = report_includes_module(report, node->module);
		if (is_included && (node->symbol || node_ran(node)))
			g_ptr_array_add(nodes, node);
	}
	sort_nodes(nodes, report->options.sort);
	return nodes;
}

static size_t position_of(const struct report *report, const struct node *node)
{
	return node - &g_array_index(report->graph->nodes.all, struct node, 0);
}

static void mark_chosen(struct report *report, const GPtrArray *nodes)
{
	pointers_for_each(const struct node, node, nodes)
		report->is_chosen[position_of(report, node)] = true;
}

static bool choose_functions(struct report *report, GError **error)
{
	g_autoptr(GPtrArray) nodes = choose_by_module(report);

	if (!report->options.functions)
		mark_chosen(report, nodes);
	for (GStrv name = report->options.functions; name && *name; name++) {
		g_autoptr(GPtrArray) found = find_functions(nodes, *name, error);

		if (!found)
			return false;
		mark_chosen(report, found);
	}
	pointers_for_each(struct node, node, nodes) {
		if (report_includes(report, node))
			g_ptr_array_add(report->functions, node);
	}
	return true;
}

struct report *report_new(const struct profile *profile, const struct report_options *options,
			  GError **error)
{
	for (GStrv glob = options->modules; glob && *glob; glob++) {
		if (!check_module_glob(profile, *glob, error))
			return NULL;
	}

	owned(report) report = g_new0(struct report, 1);
	report->profile = profile;
	report->options = *options;
	report->graph = call_graph_new(profile);
	report->functions = g_ptr_array_new();
	report->is_chosen = g_new0(bool, report->graph->nodes.all->len);
	report->annotator = annotator_new(profile, options->binaries, error);
	return report->annotator && choose_functions(report, error) ? g_steal_pointer(&report)
								    : NULL;
}

void report_free(struct report *report)
{
	g_clear_pointer(&report->annotator, annotator_free);
	g_ptr_array_unref(report->functions);
	g_free(report->is_chosen);
	call_graph_free(report->graph);
	g_free(report);
}

bool report_includes(const struct report *report, const struct node *node)
{
	return report->is_chosen[position_of(report, node)];
}
