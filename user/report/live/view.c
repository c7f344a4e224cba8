#include "report/live/view.h"

#include "report/print.h"
#include "report/section.h"
#include "report/summary.h"

static const struct {
	const char *name;
	const struct section *section;
} pages[] = {
	{"hot", &functions_section},	 {"calls", &callers_section},
	{"outside", &external_section},	 {"indirect", &indirect_section},
	{"branches", &branches_section}, {"modules", &modules_section},
};

bool view_press(struct view *view, char key)
{
	if (key >= '1' && key < (int)('1' + G_N_ELEMENTS(pages)))
		view->page = key - '1';
	else if (key == '\t')
		view->page = (view->page + 1) % G_N_ELEMENTS(pages);
	else if (key == 's')
		view->options.sort = (view->options.sort + 1) % SORT_KEY_COUNT;
	else if (key == ' ')
		view->is_paused = !view->is_paused;
	else
		return false;
	return true;
}

static void print_status(const struct view *view, const struct profile *profile,
			 bool has_only_shares, const struct terminal *terminal)
{
	const uint64_t *totals = profile->totals;
	uint64_t samples = totals[TOTAL_LOOKAHEAD_SAMPLES] + totals[TOTAL_HARDWARE_SAMPLES];
	g_autoptr(GString) text = g_string_new(NULL);

	if (profile_has_kernel_time(profile))
		g_string_printf(text, "%s of that in the kernel; ",
				share_text(profile_kernel_share(profile)).text);
	g_string_append_printf(text, "%s sample%s, ", format_count(samples).text, plural(samples));
	if (view->probes)
		g_string_append_printf(text, "%s probe%s, ", format_count(view->probes).text,
				       plural(view->probes));
	terminal_text(terminal, STYLE_DIM, "%sabout %s overhead%s", text->str,
		      share_text(summary_overhead(profile)).text,
		      has_only_shares ? "; entries are shares" : "");
}

static void print_header(const struct view *view, const struct profile *profile,
			 bool has_only_shares, const struct terminal *terminal)
{
	const uint64_t *totals = profile->totals;
	g_autoptr(GDateTime) end =
		g_date_time_new_from_unix_local(profile->end_time_ns / NS_PER_SECOND);
	g_autofree char *time = g_date_time_format(end, "%T"),
			*commands = summary_commands(profile);

	terminal_title(terminal, "%s  %s (%d): %.0f%% of a CPU in the last %s%s", time, commands,
		       view->pid, 100 * ratio(totals[TOTAL_CPU_NS], totals[TOTAL_WALL_NS]),
		       format_duration(totals[TOTAL_WALL_NS]).text,
		       view->is_paused ? " (paused)" : "");
	print_status(view, profile, has_only_shares, terminal);
	trust_print_losses(profile, terminal);
}

static void print_page(const struct view *view, const struct report *report,
		       const struct terminal *terminal)
{
	long start = ftell(terminal->out);

	if (!report) {
		terminal_heading(terminal, "--module names a file that the process has not mapped");
		return;
	}
	pages[view->page].section->print(report, terminal);
	if (ftell(terminal->out) == start)
		terminal_heading(terminal, "Nothing of this kind has been seen yet");
}

char *view_text(const struct view *view, const struct profile *profile, struct terminal terminal)
{
	char *text;
	size_t size;

	terminal.out = open_memstream(&text, &size);
	if (profile->totals[TOTAL_CAPTURES] == 0) {
		terminal_title(&terminal, "Waiting for samples of process %d", view->pid);
	} else {
		owned(report) report = report_new(profile, &view->options, NULL);

		print_header(view, profile, report && !call_graph_is_scaled(report->graph),
			     &terminal);
		print_page(view, report, &terminal);
	}
	fputc('\n', terminal.out);
	fclose(terminal.out);
	return text;
}

char *view_keys(const struct view *view, const struct terminal *terminal)
{
	g_autoptr(GString) keys = g_string_new("q quit  s sort  z zero  space pause  tab");

	for (unsigned i = 0; i < G_N_ELEMENTS(pages); i++)
		g_string_append_printf(keys, i == view->page ? " [%s]" : " %s", pages[i].name);
	if (keys->len > terminal->width)
		g_string_printf(keys, "q quit  s sort  z zero  space pause  tab page %u of %zu",
				view->page + 1, G_N_ELEMENTS(pages));

	g_autofree char *fitting = text_cut(keys->str, terminal->width);
	return g_strconcat(style_start(terminal, STYLE_DIM), fitting,
			   style_end(terminal, STYLE_DIM), NULL);
}

char *view_json(const struct view *view, const struct profile *profile)
{
	owned(report) report = report_new(profile, &view->options, NULL);
	char *text;
	size_t size;

	if (!report)
		return g_strdup("");

	FILE *out = open_memstream(&text, &size);
	report_print_json(report, out);
	fclose(out);
	g_strdelimit(text, "\n", ' ');
	text[size - 1] = '\n';
	return text;
}
