#include "report/function.h"

#include <inttypes.h>

#include "estimate/share.h"
#include "report/cpu_split.h"
#include "report/listing_print.h"
#include "report/section.h"

static json_t *sites_json(const struct report *report, const struct link *link)
{
	json_t *sites = json_array();

	for (const struct call *call = link->sites; call < link->sites + link->site_count; call++) {
		struct figure calls = call_figure(report->graph, call);

		json_array_append_new(sites, json_pack("{s:o?, s:b, s:o}", "address",
						       call->site ? address_json(call->site) : NULL,
						       "indirect", call->is_indirect, "calls",
						       figure_json(&calls)));
	}
	return sites;
}

static json_t *links_json(const struct report *report, const struct node *node, bool of_callers)
{
	struct link **links = of_callers ? node->callers : node->callees;
	size_t count = report_rows(report, of_callers ? node->caller_count : node->callee_count);
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		json_t *other = node_json(of_callers ? links[i]->caller : links[i]->callee);

		json_object_set_new(other, "calls", figure_json(&links[i]->calls));
		json_object_set_new(other, "sites", sites_json(report, links[i]));
		json_array_append_new(list, other);
	}
	return list;
}

static json_t *probe_json(const struct node *node)
{
	const struct counted_function *probed = node->probed;

	if (!probed)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:b}", "entries", count_json(probed->entries),
			 "external_entries", count_json(probed->external_entries), "cpu_ns",
			 count_json(probed->probed_ns), "exact_edges", node_has_exact_edges(node));
}

static const char *kind_name(const struct node *node)
{
	if (node_has_flag(node, SYMBOL_COLD_PART))
		return "cold_part";
	if (node_has_flag(node, SYMBOL_PLT_STUB))
		return "plt_stub";
	return node->symbol ? "function" : "unknown";
}

static void add_code_json(const struct report *report, const struct node *node, json_t *json)
{
	g_autoptr(GError) cause = NULL;
	owned(listing) listing = listing_new(report, node, &cause);

	json_object_set_new(json, "code", listing ? listing_json(listing) : json_null());
	json_object_set_new(json, "code_note", listing ? json_null() : text_json(cause->message));
}

json_t *function_json(const struct report *report, struct node *node)
{
	const struct call_graph *graph = report->graph;
	json_t *json = node_json(node);
	const char *note = node_note(node);
	double rate;

	json_object_set_new(json, "size",
			    node->symbol ? count_json(node->symbol->size) : json_null());
	json_object_set_new(json, "kind", json_string(kind_name(node)));
	json_object_set_new(json, "samples", count_json(node->samples));
	json_object_set_new(json, "time_share", time_share_json(report, node->ns));
	json_object_set_new(
		json, "time_share_range",
		graph->ns ? range_json(share_range(ratio(node->ns, graph->ns), graph->samples))
			  : json_null());
	json_object_set_new(json, "kernel_samples", count_json(node->kernel_samples));
	with_cpu_shares(json, report, node->ns, node->kernel_ns);
	json_object_set_new(json, "entries", figure_json(&node->entries));
	json_object_set_new(json, "external_entries", figure_json(&node->external_entries));
	json_object_set_new(json, "entries_per_second",
			    node_entry_rate(graph, node, &rate) ? json_real(rate) : json_null());
	json_object_set_new(json, "probe", probe_json(node));
	json_object_set_new(json, "note", *note ? text_json(note) : json_null());
	json_object_set_new(json, "callers", links_json(report, node, true));
	json_object_set_new(json, "callees", links_json(report, node, false));
	if (report->options.functions)
		add_code_json(report, node, json);
	return json;
}

static void print_figure(const struct terminal *terminal, const char *label,
			 const struct figure *figure)
{
	static const char *const phrases[] = {
		[QUALITY_NOT_COUNTED] = "not counted",
		[QUALITY_SHARE] = "of all sampled calls, with no count",
		[QUALITY_ESTIMATED] = "estimated",
		[QUALITY_AT_LEAST] = "counted for part of the time",
		[QUALITY_EXACT] = "exact",
	};
	struct short_text range = range_text(figure);
	g_autoptr(GString) text =
		g_string_new(figure_is_unseen(figure) ? "by samples" : phrases[figure->quality]);

	if (*range.text)
		g_string_append_printf(text, " at %s", range.text);
	if (figure->records)
		g_string_append_printf(text, ", from %s branch record%s",
				       format_count(figure->records).text, plural(figure->records));
	terminal_text(terminal, STYLE_PLAIN, "%-14s%s (%s)", label, figure_text(figure).text,
		      text->str);
}

static void print_time(const struct report *report, const struct terminal *terminal,
		       const char *label, double share, uint64_t samples)
{
	terminal_text(terminal, STYLE_PLAIN, "%-14s%s of %s (%s sample%s)", label,
		      share_text(share).text, cpu_whole_name(report->profile),
		      format_count(samples).text, plural(samples));
}

static void print_facts(const struct report *report, const struct terminal *terminal,
			const struct node *node)
{
	const struct call_graph *graph = report->graph;
	double rate;

	if (node->symbol)
		terminal_text(terminal, STYLE_PLAIN, "%-14s%s bytes at 0x%" PRIx64 " in %s", "Code",
			      format_count(node->symbol->size).text, node->symbol->address,
			      node_module_name(node));
	if (graph->ns)
		print_time(report, terminal, "User time", node->user_share, node->samples);
	if (profile_has_kernel_time(report->profile))
		print_time(report, terminal, "Kernel time", node->kernel_share,
			   node->kernel_samples);
	print_figure(terminal, "Entries", &node->entries);
	if (node_entry_rate(graph, node, &rate))
		terminal_text(terminal, STYLE_PLAIN, "%-14s%s", "Per second",
			      rate_text(&node->entries, rate).text);
	print_figure(terminal, "From outside", &node->external_entries);
	if (node->probed && node->entries.quality != QUALITY_EXACT)
		terminal_text(terminal, STYLE_PLAIN, "%-14s%s entries in %s of the CPU time",
			      "Probe", format_count(node->probed->entries).text,
			      share_text(probed_share(graph->profile, node->probed)).text);
	if (*node_note(node))
		terminal_text(terminal, STYLE_PLAIN, "%-14s%s", "Note", node_note(node));
}

static void print_links(const struct report *report, const struct terminal *terminal,
			const struct node *node, bool of_callers)
{
	const struct column columns[] = {
		{"Calls", COLUMN_NUMBER},
		RANGE_COLUMN,
		{"Sites", COLUMN_EXTRA},
		{of_callers ? "Caller" : "Callee", COLUMN_NAME},
		{0},
	};
	struct link **links = of_callers ? node->callers : node->callees;
	size_t count = of_callers ? node->caller_count : node->callee_count;
	owned(grid) grid = grid_new(columns);

	for (size_t i = 0; i < report_rows(report, count); i++) {
		grid_add_figure(grid, &links[i]->calls);
		grid_add(grid, STYLE_PLAIN,
			 links[i]->sites->site ? format_count(links[i]->site_count).text : "-");
		grid_add_node(grid, of_callers ? links[i]->caller : links[i]->callee);
	}
	if (count > 0)
		fputc('\n', terminal->out);
	grid_print(grid, terminal);
	print_hidden_rows(report, terminal, count);
}

static void print_code(const struct report *report, const struct terminal *terminal,
		       const struct node *node)
{
	g_autoptr(GError) cause = NULL;
	owned(listing) listing = listing_new(report, node, &cause);

	fputc('\n', terminal->out);
	if (listing)
		listing_print(listing, terminal);
	else
		terminal_text(terminal, STYLE_DIM, "No disassembly: %s.", cause->message);
}

void functions_print_details(const struct report *report, const struct terminal *terminal)
{
	size_t count = report->functions->len;

	for (size_t i = 0; i < report_rows(report, count); i++) {
		struct node *node = report->functions->pdata[i];

		terminal_heading(terminal, "%s", node_name(node));
		print_facts(report, terminal, node);
		print_links(report, terminal, node, true);
		print_links(report, terminal, node, false);
		print_code(report, terminal, node);
	}
	if (count > report->options.limit)
		terminal_heading(terminal, "%s more functions match; --limit 0 shows all",
				 format_count(count - report->options.limit).text);
}
