/* Indirect calls that nearly always reach one function, and so could be made direct. */
#include "report/section.h"

#define DOMINANT_SHARE 0.9

struct site {
	const struct call *dominant;
	struct figure calls; /* The calls to its most frequent target. */
	double share;
	unsigned targets;
};

static int compare_places(const void *a, const void *b)
{
	const struct call *left = *(struct call *const *)a, *right = *(struct call *const *)b;

	return compare_numbers(left->caller, right->caller)
		       ?: compare_numbers(left->site, right->site);
}

static int compare_sites(const void *a, const void *b)
{
	return figure_compare(&((const struct site *)a)->calls, &((const struct site *)b)->calls);
}

/* Sums up the calls from `*next` on that share a site. */
static struct site take_site(const struct report *report, GPtrArray *calls, unsigned *next)
{
	void **first = &calls->pdata[*next];
	struct site site = {.dominant = *first};
	double total = 0;

	for (; *next < calls->len && compare_places(first, &calls->pdata[*next]) == 0; (*next)++) {
		struct figure figure = call_figure(report->graph, calls->pdata[*next]);

		total += figure.count;
		site.targets++;
		if (figure.count > site.calls.count) {
			site.calls = figure;
			site.dominant = calls->pdata[*next];
		}
	}
	site.share = ratio(site.calls.count, total);
	return site;
}

static GArray *collect_sites(const struct report *report)
{
	g_autoptr(GPtrArray) calls = g_ptr_array_new();
	GArray *sites = array_new(struct site);

	array_for_each(struct call, call, report->graph->calls) {
		if (call->is_indirect && call->site && report_includes(report, call->caller) &&
		    !node_has_flag(call->caller, SYMBOL_PLT_STUB))
			g_ptr_array_add(calls, call);
	}
	g_ptr_array_sort(calls, compare_places);
	for (unsigned next = 0; next < calls->len;) {
		struct site site = take_site(report, calls, &next);

		if (site.share >= DOMINANT_SHARE && site.dominant->callee->symbol &&
		    figure_is_firm(&site.calls))
			g_array_append_val(sites, site);
	}
	g_array_sort(sites, compare_sites);
	return sites;
}

static void print(const struct report *report, const struct terminal *terminal)
{
	static const struct column columns[] = {
		{"Calls", COLUMN_NUMBER},
		RANGE_COLUMN,
		{"Share", COLUMN_NUMBER},
		{"Targets", COLUMN_EXTRA},
		{"Site", COLUMN_NAME},
		{"Target", COLUMN_NAME},
		{0},
	};
	g_autoptr(GArray) sites = collect_sites(report);
	owned(grid) grid = grid_new(columns);

	for (size_t i = 0; i < report_rows(report, sites->len); i++) {
		const struct site *site = &g_array_index(sites, struct site, i);

		grid_add_figure(grid, &site->calls);
		grid_add(grid, STYLE_PLAIN, share_text(site->share).text);
		grid_add(grid, STYLE_PLAIN, format_count(site->targets).text);
		grid_add_site(grid, site->dominant->caller, site->dominant->site);
		grid_add_node(grid, site->dominant->callee);
	}
	if (sites->len > 0)
		terminal_heading(terminal, "Indirect calls with one dominant target");
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, sites->len);
}

static void add_json(const struct report *report, json_t *root)
{
	g_autoptr(GArray) sites = collect_sites(report);
	json_t *list = json_array();

	for (size_t i = 0; i < report_rows(report, sites->len); i++) {
		const struct site *site = &g_array_index(sites, struct site, i);

		json_array_append_new(list,
				      json_pack("{s:o, s:o, s:o, s:o, s:f, s:o}", "function",
						node_json(site->dominant->caller), "address",
						address_json(site->dominant->site), "target",
						node_json(site->dominant->callee), "calls",
						figure_json(&site->calls), "share", site->share,
						"targets", count_json(site->targets)));
	}
	json_object_set_new(root, "dominant_targets", list);
}

const struct section indirect_section = {print, add_json};
