#include "report/brief.h"

#include "report/cpu_split.h"
#include "report/function.h"
#include "report/summary.h"

#define BRIEF_FUNCTIONS 8
#define LABEL_WIDTH 8

/* Frees the text. Prints nothing if it is NULL. */
static void print_fact(const struct terminal *terminal, const char *label, char *text)
{
	if (text)
		terminal_fact(terminal, LABEL_WIDTH, label, text);
	g_free(text);
}

void report_print_brief(const struct profile *profile, FILE *out)
{
	struct report_options options = {.limit = BRIEF_FUNCTIONS};
	owned(report) report = report_new(profile, &options, NULL);
	struct terminal terminal = terminal_open(out);
	g_autofree char *title = summary_title(profile);
	g_autofree char *verdict = trust_verdict(report);

	terminal_title(&terminal, "%s", title);
	print_fact(&terminal, "Kernel", cpu_kernel_text(report));
	print_fact(&terminal, "Layout", cpu_layout_text(report));
	print_fact(&terminal, "Scale", summary_missing_scale(report));
	functions_print_table(report, &terminal);
	trust_print_losses(profile, &terminal);
	if (report->graph->ns > 0)
		terminal_text(&terminal, STYLE_DIM, "%s", verdict);
}
