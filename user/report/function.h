/* The list of functions in a report, and the details of single ones. */
#pragma once

#include "report/report.h"

/* Prints a row for each function that ran, up to the report's limit. */
void functions_print_table(const struct report *report, const struct terminal *terminal);

/* A page for each chosen function. */
void functions_print_details(const struct report *report, const struct terminal *terminal);

json_t *function_json(const struct report *report, struct node *node);
