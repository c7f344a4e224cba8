#include "report/print.h"

#include "report/function.h"
#include "report/section.h"

static const struct section *const sections[] = {
#define SECTION(name) &name##_section,
#include "report/sections.def"
#undef SECTION
};

void report_print(const struct report *report, const struct terminal *terminal)
{
	if (report->options.functions) {
		summary_section.print(report, terminal);
		functions_print_details(report, terminal);
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		sections[i]->print(report, terminal);
}

/*
 * Writes the functions' JSON one at a time, since a tree of 100,000 functions would take hundreds
 * of megabytes.
 */
static void print_functions(const struct report *report, FILE *out)
{
	fputs("\"functions\": [", out);
	for (size_t i = 0; i < report_rows(report, report->functions->len); i++) {
		json_auto_t *function = function_json(report, report->functions->pdata[i]);

		fputs(i ? ",\n" : "\n", out);
		json_dumpf(function, out, JSON_STYLE);
	}
	fputs("\n]\n", out);
}

void report_print_json(const struct report *report, FILE *out)
{
	json_auto_t *root = json_pack("{s:i}", "schema_version", JSON_SCHEMA_VERSION);
	const char *key;
	json_t *value;

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		if (sections[i]->add_json)
			sections[i]->add_json(report, root);
	}
	fputs("{\n", out);
	json_object_foreach(root, key, value)
	{
		fprintf(out, "\"%s\": ", key);
		json_dumpf(value, out, JSON_STYLE);
		fputs(",\n", out);
	}
	print_functions(report, out);
	fputs("}\n", out);
}
