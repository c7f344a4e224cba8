/* How hot each page of a module's code is. */
#include "report/annotator.h"
#include "report/html/parts.h"

#define PAGE_BITS 12

struct code_page {
	location_t start;
	uint64_t heat;
};

static void add_heat(struct table *pages, location_t at, uint64_t heat)
{
	if (location_address(at))
		table_add(pages, &(struct code_page){at >> PAGE_BITS << PAGE_BITS, heat});
}

/* A page with a row is known to have run. Returns what the heat measures: the best there is. */
static const char *collect_pages(const struct report *report, struct table *pages)
{
	const struct profile *profile = report->profile;
	bool by_time = report->graph->ns > 0;
	bool by_blocks = !by_time && profile->counted_runs.rows->len > 0;

	table_for_each(const struct sampled_time, time, &profile->sampled_times)
		add_heat(pages, time->at, time->ns);
	table_for_each(const struct sampled_run, run, &profile->sampled_runs) {
		add_heat(pages, run->start, 0);
		add_heat(pages, run->last, 0);
	}
	table_for_each(const struct counted_run, run, &profile->counted_runs) {
		add_heat(pages, run->start, by_blocks ? run->count : 0);
		add_heat(pages, run->last, 0);
	}
	table_for_each(const struct counted_function, probed, &profile->counted_functions) {
		if (probed->entries)
			add_heat(pages, probed->function,
				 by_time || by_blocks ? 0 : probed->entries);
	}
	table_sort(pages);
	return by_time ? "user time" : by_blocks ? "counted blocks" : "counted entries";
}

static json_t *map_json(const struct report *report, const struct module *module,
			const struct code_page *pages, size_t count)
{
	struct binary *binary = annotator_code(report->annotator, module)->binary;
	uint64_t start = location_address(pages[0].start);
	uint64_t last = location_address(pages[count - 1].start);
	json_t *list = json_array();

	if (binary) {
		uint64_t code_start, code_end;

		binary_code_range(binary, &code_start, &code_end);
		start = MIN(start, code_start);
		last = CLAMP(saturating_subtract(code_end, 1), last, MAX_ADDRESS);
	}
	for (const struct code_page *page = pages; page < pages + count; page++)
		json_array_append_new(
			list,
			json_pack("[o, f]", count_json(location_address(page->start) >> PAGE_BITS),
				  (double)page->heat));
	return json_pack("{s:i, s:o, s:o, s:b, s:o}", "module", (int)module->number, "first",
			 count_json(start >> PAGE_BITS), "last", count_json(last >> PAGE_BITS),
			 "isWhole", binary != NULL, "pages", list);
}

json_t *maps_part(const struct report *report)
{
	__attribute__((cleanup(table_done))) struct table pages;
	json_t *maps = json_array();

	table_init(&pages, sizeof(struct code_page), 1);

	const char *measure = collect_pages(report, &pages);
	pointers_for_each(const struct module, module, report->profile->modules) {
		size_t count;
		const struct code_page *first =
			table_range(&pages, location_make(module->number, 0),
				    location_make(module->number, MAX_ADDRESS), &count);

		if (count > 0 && report_includes_module(report, module))
			json_array_append_new(maps, map_json(report, module, first, count));
	}
	return json_pack("{s:s, s:o}", "measure", measure, "maps", maps);
}
