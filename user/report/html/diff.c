#include "report/html/diff.h"

#include "report/html/diff_flame.h"
#include "report/html/parts.h"
#include "report/summary.h"

#define LARGEST_SHOWN 10

static json_t *side_json(const struct change *change, enum side side)
{
	return json_pack("[f, f, f, o]", change->share[side], change->range[side].low,
			 change->range[side].high, count_json(change->samples[side]));
}

static json_t *change_json(const struct change *change)
{
	return json_pack("{s:o, s:o*, s:o, s:o, s:f, s:b}", "name", printable_json(change->name),
			 "library", change->module ? printable_json(change->module) : NULL,
			 "before", side_json(change, BEFORE), "after", side_json(change, AFTER),
			 "gain", change_gain(change), "isSignificant", change->is_significant);
}

/* 1 if the function grew, -1 if it shrank, and 0 within the noise. */
static int direction_of(const struct change *change)
{
	return change->is_significant ? compare_numbers(change_gain(change), 0) : 0;
}

/* The summary has its own copy of the largest changes, so that it need not wait for all. */
static json_t *group_json(const struct diff *diff, int direction)
{
	GPtrArray *changes = diff->listed->changes;
	json_t *largest = json_array();
	size_t count = 0;

	for (unsigned i = 0; i < changes->len; i++) {
		if (direction_of(changes->pdata[i]) == direction && count++ < LARGEST_SHOWN)
			json_array_append_new(largest, json_pack("[o, o]", count_json(i),
								 change_json(changes->pdata[i])));
	}
	return json_pack("{s:o, s:o}", "count", count_json(count), "largest", largest);
}

static json_t *title_json(const struct diff *diff, enum side side)
{
	g_autofree char *title = summary_title(diff->reports[side]->profile);

	return printable_json(title);
}

static json_t *comparison_json(const struct diff *diff)
{
	g_autofree char *commands = summary_commands(diff->reports[AFTER]->profile);
	g_autofree char *title = g_strdup_printf("%s: what changed", commands);
	g_autofree char *kernel = diff_kernel_text(diff);
	g_autofree char *symbols = diff_symbols_warning(diff), *chance = diff_chance_note(diff);

	return json_pack(
		"{s:b, s:o, s:o, s:o, s:s, s:f, s:s, s:s*, s:s*, s:s*, s:o, s:o, s:o}", "isDiff",
		true, "title", printable_json(title), "before", title_json(diff, BEFORE), "after",
		title_json(diff, AFTER), "whole", diff_whole_name(diff->listed), "overlap",
		diff->scored->overlap, "overlapWhole", diff_whole_name(diff->scored), "kernel",
		kernel, "symbolsWarning", symbols, "chanceNote", chance, "grew",
		group_json(diff, 1), "shrank", group_json(diff, -1), "noise", group_json(diff, 0));
}

void page_add_diff(GString *page, const struct diff *diff)
{
	json_t *rows = json_array(), *callers = json_array();

	page_add_part(page, "summary", comparison_json(diff));
	pointers_for_each(const struct change, change, diff->listed->changes)
		rows = page_add_row(page, "functions", rows, change_json(change));
	page_add_part(page, "functions", rows);
	page_add_part(page, "flame", diff_flame_part(diff, callers));
	page_add_part(page, "callers", callers);
}
