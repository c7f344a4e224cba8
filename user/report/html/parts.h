/* The data that the page's script reads. The files types.d.ts below page/ describe it. */
#pragma once

#include "report/report.h"

/* Takes over the value, and appends it in an element that the script unpacks when it needs to. */
void page_add_part(GString *page, const char *name, json_t *value);

/*
 * A long list is written as several parts of one name. This adds a row, writes the rows if there
 * are enough for a part, and returns the array for the next row. The caller writes the last part.
 */
json_t *page_add_row(GString *page, const char *name, json_t *rows, json_t *row);

json_t *function_entry(const struct report *report, struct node *node);
json_t *summary_part(const struct report *report);
json_t *maps_part(const struct report *report);
json_t *flame_part(const struct report *report);
void page_add_functions(GString *page, const struct report *report);
void page_add_callees(GString *page, const struct report *report);
void page_add_code(GString *page, const struct report *report, size_t most_functions);

/* A string with control and direction-changing characters spelled out, as in a terminal. */
json_t *printable_json(const char *text);
/* A figure, with the text that the terminal report shows for it. */
json_t *marked_json(const struct figure *figure);

/* How the parts refer to a function. */
static inline json_int_t node_number(const struct report *report, const struct node *node)
{
	return node - &g_array_index(report->graph->nodes.all, struct node, 0);
}
