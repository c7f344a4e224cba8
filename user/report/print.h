/* The whole report, for a terminal or as JSON. */
#pragma once

#include "report/report.h"

void report_print(const struct report *report, const struct terminal *terminal);
void report_print_json(const struct report *report, FILE *out);
