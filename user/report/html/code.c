/* The blocks, edges and disassembly of the hottest functions, each in a part of its own. */
#include "base/text.h"
#include "report/html/parts.h"
#include "report/listing_lines.h"

/* This many take about 7 MB of the page, and 5 s to write. */
#define MOST_INSTRUCTIONS 500000

struct writer {
	const struct listing *listing;
	const struct listing_lines *lines;
	json_t *inlined;     /* The names of the inlined functions. */
	GHashTable *numbers; /* From the symbol of each to its index there, plus 1. */
};

static json_int_t inlined_number(struct writer *writer, const char *symbol)
{
	if (symbol && !g_hash_table_contains(writer->numbers, symbol)) {
		g_autofree char *name = text_demangle(symbol);

		json_array_append_new(writer->inlined, printable_json(name));
		g_hash_table_insert(writer->numbers, (void *)symbol,
				    GSIZE_TO_POINTER(json_array_size(writer->inlined)));
	}
	return symbol ? GPOINTER_TO_INT(g_hash_table_lookup(writer->numbers, symbol)) - 1 : -1;
}

static json_int_t line_number(uint32_t line)
{
	return line == NO_LINE ? -1 : (json_int_t)line;
}

static json_t *source_json(struct writer *writer, const struct instruction_source *source)
{
	return json_pack("[I, I, I]", line_number(source->lines[LINE_INNERMOST]),
			 line_number(source->lines[LINE_OUTERMOST]),
			 inlined_number(writer, source->inlined));
}

static json_t *instruction_json(struct writer *writer, const struct listed_instruction *listed)
{
	const struct listing *listing = writer->listing;
	uint64_t address = listed->instruction->address;
	g_autofree char *text = listing_text(listing, listed->instruction);
	json_t *calls = json_array();

	for (uint32_t i = 0; i < listed->call_count; i++)
		json_array_append_new(
			calls,
			json_pack("[I, o]", node_number(listing->report, listed->calls[i].callee),
				  marked_json(&listed->calls[i].count)));
	return json_pack(
		"[o, o, f, f, o, o]", count_json(address - listing->cfg->function->address),
		printable_json(text), call_graph_user_share(listing->report->graph, listed->ns),
		call_graph_kernel_share(listing->report->graph, listed->kernel_ns),
		source_json(writer, &writer->lines->sources[listed - listing->instructions]),
		calls);
}

/* A jump table has hundreds of targets, and only those that it took are of interest. */
static void add_edge(json_t *edges, const struct listed_edge *edge)
{
	json_int_t to = edge->to_block == NO_BLOCK ? -1 : (json_int_t)edge->to_block;

	if (edge->kind != EDGE_JUMP_TABLE || edge->count.count ||
	    edge->count.quality == QUALITY_NOT_COUNTED)
		json_array_append_new(
			edges, json_pack("[I, o, f]", to, marked_json(&edge->count), edge->share));
}

static json_t *block_json(struct writer *writer, const struct block *block)
{
	const struct listed_instruction *first =
		&writer->listing->instructions[block->first_instruction];
	json_t *instructions = json_array(), *edges = json_array();

	for (uint32_t i = 0; i < block->instruction_count; i++) {
		json_array_append_new(instructions, instruction_json(writer, &first[i]));
		for (uint32_t edge = 0; edge < first[i].edge_count; edge++)
			add_edge(edges, &first[i].edges[edge]);
	}
	return json_pack("{s:o, s:o, s:o}", "count", marked_json(&first->count), "instructions",
			 instructions, "edges", edges);
}

static json_t *code_json(const struct listing *listing)
{
	owned(listing_lines) lines = listing_lines_new(listing);
	g_autoptr(GPtrArray) sentences = listing_notes(listing);
	g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
	struct writer writer = {listing, lines, json_array(), numbers};
	json_t *blocks = json_array(), *notes = json_array(), *source = json_array();

	array_for_each(const struct block, block, listing->cfg->blocks)
		json_array_append_new(blocks, block_json(&writer, block));
	array_for_each(const struct listed_line, line, lines->lines)
		json_array_append_new(source, json_pack("[o, o, o]", printable_json(line->file),
							count_json(line->number),
							printable_json(line->text ?: "")));
	pointers_for_each(const char, sentence, sentences)
		json_array_append_new(notes, printable_json(sentence));
	return json_pack("{s:o, s:o, s:o, s:o}", "notes", notes, "blocks", blocks, "lines", source,
			 "inlined", writer.inlined);
}

void page_add_code(GString *page, const struct report *report, size_t most_functions)
{
	g_autoptr(GPtrArray) hottest = g_ptr_array_copy(report->functions, NULL, NULL);
	json_t *faults = json_object();
	size_t functions = 0, instructions = 0;

	sort_nodes(hottest, SORT_TIME);
	pointers_for_each(const struct node, node, hottest) {
		if (most_functions ? functions >= most_functions
				   : instructions >= MOST_INSTRUCTIONS)
			break;
		if (!node_ran(node) && !report->options.functions)
			continue;

		g_autoptr(GError) fault = NULL;
		g_autofree char *name = g_strdup_printf("code-%lld", node_number(report, node));
		owned(listing) listing = listing_new(report, node, &fault);

		if (!listing) {
			json_object_set_new(faults, name, printable_json(fault->message));
			continue;
		}
		page_add_part(page, name, code_json(listing));
		functions++;
		instructions += listing->cfg->instructions->len;
	}
	page_add_part(page, "code-faults", faults);
}
