/* All that is known about single functions. */
#pragma once

#include "report/report.h"

/* The first functions that ran, a row each. */
void functions_print_table(const struct report *report, const struct terminal *terminal);

/* A page for each chosen function. */
void functions_print_details(const struct report *report, const struct terminal *terminal);

json_t *function_json(const struct report *report, struct node *node);
