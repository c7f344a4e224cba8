#include "report/brief.h"

#include "report/function.h"
#include "report/summary.h"

#define BRIEF_FUNCTIONS 8

void report_print_brief(const struct profile *profile, FILE *out)
{
	struct report_options options = {.limit = BRIEF_FUNCTIONS};
	owned(report) report = report_new(profile, &options, NULL);
	struct terminal terminal = terminal_open(out);
	g_autofree char *title = summary_title(profile);
	g_autofree char *verdict = trust_verdict(report);

	terminal_title(&terminal, "%s", title);
	functions_print_table(report, &terminal);
	trust_print_losses(profile, &terminal);
	if (report->graph->ns > 0)
		terminal_text(&terminal, STYLE_DIM, "%s", verdict);
}
