#include "report/listing_print.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/listing_lines.h"
#include "report/section.h"

/* In a function with more instructions, blocks that did not run are folded. */
#define LONGEST_UNFOLDED 200
#define INLINED_NAME_COLUMNS 32

struct page {
	const struct listing *listing;
	struct grid *grid;
	const struct listing_lines *lines;
	const struct instruction_source *shown; /* The last in this block, or NULL. */
};

/* Fills a row up to its last cell. `timed` gives the time, for an instruction or a block. */
static void begin_row(const struct page *page, const struct figure *count,
		      const struct listed_instruction *timed, uint64_t address)
{
	double heat = count ? ratio(count->count, page->listing->hottest) : 0;

	if (!count || count->quality == QUALITY_NOT_COUNTED) {
		grid_add(page->grid, STYLE_PLAIN, "");
		grid_add(page->grid, STYLE_PLAIN, "");
	} else if (heat >= 0.1) {
		grid_add_styled_figure(page->grid, heat >= 0.5 ? STYLE_HOT : STYLE_WARM, count);
	} else {
		grid_add_figure(page->grid, count);
	}
	grid_add_time(page->grid, page->listing->report, timed ? timed->ns : 0);
	grid_add_kernel_time(page->grid, page->listing->report, timed ? timed->kernel_ns : 0);
	if (address)
		grid_addf(page->grid, STYLE_DIM, "%" PRIx64, address);
	else
		grid_add(page->grid, STYLE_PLAIN, "");
}

/* Adds a row wherever the source changes, so that no instruction stands under another's line. */
static void add_source(struct page *page, const struct instruction_source *source)
{
	const struct instruction_source *shown = page->shown;
	uint32_t index = source->lines[LINE_INNERMOST];

	if (index == (shown ? shown->lines[LINE_INNERMOST] : NO_LINE) &&
	    (index == NO_LINE || g_strcmp0(source->inlined, shown->inlined) == 0))
		return;
	page->shown = source;
	begin_row(page, NULL, NULL, 0);
	if (index == NO_LINE) {
		grid_add(page->grid, STYLE_COLD, "  no source line");
		return;
	}

	const struct listed_line *line =
		&g_array_index(page->lines->lines, struct listed_line, index);
	g_autofree char *inlined = text_demangle(source->inlined ?: "");
	g_autofree char *printable = text_printable(inlined);
	g_autofree char *name = text_fit(printable, INLINED_NAME_COLUMNS);

	grid_addf(page->grid, STYLE_COLD, "  %s:%" PRIu32 "%s%s%s%s", line->file, line->number,
		  source->inlined ? " in " : "", name, line->text ? "  " : "", line->text ?: "");
}

static void add_edge(const struct page *page, const struct listed_edge *edge, bool has_choice)
{
	static const char *const kinds[] = {[EDGE_FALL_THROUGH] = "not taken",
					    [EDGE_TAKEN] = "taken",
					    [EDGE_JUMP_TABLE] = "by table"};
	g_autoptr(GString) text = g_string_new("      -> ");

	if (edge->to_block == NO_BLOCK)
		g_string_append_printf(text, "%" PRIx64, edge->to);
	else
		g_string_append_printf(text, "block %" PRIu32, edge->to_block);
	if (has_choice)
		g_string_append_printf(text, ", %s", kinds[edge->kind]);
	if (has_choice && edge->count.count)
		g_string_append_printf(text, " %s", share_text(edge->share).text);
	begin_row(page, &edge->count, NULL, 0);
	grid_add(page->grid, STYLE_DIM, text->str);
}

static void add_exits(const struct page *page, const struct listed_instruction *listed)
{
	bool is_counted = page->listing->quality != QUALITY_NOT_COUNTED;

	for (uint32_t i = 0; i < listed->call_count; i++) {
		g_autofree char *name = node_label(listed->calls[i].callee);

		begin_row(page, &listed->calls[i].count, NULL, 0);
		grid_add_name(page->grid, STYLE_DIM, "      -> ", name);
	}
	for (uint32_t i = 0; i < listed->edge_count; i++) {
		const struct listed_edge *edge = &listed->edges[i];
		bool is_shown_as_call = edge->to_block == NO_BLOCK && listed->call_count > 0;

		if (!is_shown_as_call &&
		    (edge->kind != EDGE_JUMP_TABLE || edge->count.count || !is_counted))
			add_edge(page, edge, listed->edge_count > 1);
	}
}

static void add_block(struct page *page, uint32_t index)
{
	const struct listing *listing = page->listing;
	const struct block *block = cfg_block(listing->cfg, index);
	const struct listed_instruction *first = &listing->instructions[block->first_instruction];
	struct listed_instruction total = {0};

	for (uint32_t i = 0; i < block->instruction_count; i++) {
		add_to(&total.ns, first[i].ns);
		add_to(&total.kernel_ns, first[i].kernel_ns);
	}
	page->shown = NULL;
	begin_row(page, &first->count, &total, 0);
	grid_addf(page->grid, STYLE_BOLD, "block %" PRIu32 "%s", index,
		  block->is_landing_pad ? ", a landing pad" : "");
	for (const struct listed_instruction *listed = first;
	     listed < first + block->instruction_count; listed++) {
		g_autofree char *text = listing_text(listing, listed->instruction);
		/* An exact count drops after a call that threw. Sampled ones differ by chance. */
		bool has_own_count = listing->counts->source == FLOW_EXACT && listed > first &&
				     listed->count.count != listed[-1].count.count;

		add_source(page, &page->lines->sources[listed - listing->instructions]);
		begin_row(page, has_own_count ? &listed->count : NULL, listed,
			  listed->instruction->address);
		grid_addf(page->grid, STYLE_PLAIN, "    %s", text);
		add_exits(page, listed);
	}
}

static bool block_ran(const struct listing *listing, uint32_t index)
{
	const struct block *block = cfg_block(listing->cfg, index);
	const struct listed_instruction *first = &listing->instructions[block->first_instruction];

	for (uint32_t i = 0; i < block->instruction_count; i++) {
		if (first[i].count.count || first[i].ns || first[i].kernel_ns ||
		    first[i].call_count)
			return true;
	}
	return false;
}

/* Adds one row for a run of blocks that did not run, and returns the block after them. */
static uint32_t add_fold(const struct page *page, uint32_t first)
{
	const struct listing *listing = page->listing;
	const char *fate = listing->quality == QUALITY_EXACT ? "never ran" : "not seen to run";
	uint32_t end = first + 1;

	while (end < listing->cfg->blocks->len && !block_ran(listing, end))
		end++;
	begin_row(page, NULL, NULL, cfg_block(listing->cfg, first)->address);
	if (end - first == 1)
		grid_addf(page->grid, STYLE_DIM, "block %" PRIu32 ": %s", first, fate);
	else
		grid_addf(page->grid, STYLE_DIM, "blocks %" PRIu32 " to %" PRIu32 ": %s", first,
			  end - 1, fate);
	return end;
}

void listing_print(const struct listing *listing, const struct terminal *terminal)
{
	const struct column columns[] = {
		{"Count", COLUMN_NUMBER},
		RANGE_COLUMN,
		{time_title(listing->report), COLUMN_EXTRA},
		{"Kernel", COLUMN_EXTRA},
		{"Address", COLUMN_EXTRA},
		{"Code", COLUMN_TEXT},
		{0},
	};
	owned(grid) grid = grid_new(columns);
	owned(listing_lines) lines = listing_lines_new(listing);
	struct page page = {.listing = listing, .grid = grid, .lines = lines};
	bool may_fold = listing->cfg->instructions->len > LONGEST_UNFOLDED &&
			listing->quality != QUALITY_NOT_COUNTED &&
			listing->report->options.limit != SIZE_MAX;
	bool has_folded = false;

	for (uint32_t index = 0; index < listing->cfg->blocks->len;) {
		if (may_fold && !block_ran(listing, index)) {
			index = add_fold(&page, index);
			has_folded = true;
		} else {
			add_block(&page, index++);
		}
	}
	listing_lines_print_hottest(lines, listing->report, terminal);
	grid_print(grid, terminal);
	if (has_folded)
		terminal_text(terminal, STYLE_DIM, "--limit 0 shows the code of every block.");

	g_autoptr(GPtrArray) notes = listing_notes(listing);
	pointers_for_each(const char, note, notes)
		terminal_text(terminal, STYLE_DIM, "%s", note);
}
