/* A listing as JSON. */
#include "base/text.h"
#include "report/listing.h"
#include "report/section.h"

static json_t *source_json(const struct listing *listing, uint64_t address)
{
	const struct source_frame *frames;
	size_t count = listing_frames(listing, address, &frames);
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		g_autofree char *function = text_demangle(frames[i].function);
		const char *text = annotator_source(listing->report->annotator, &frames[i]);

		json_array_append_new(list, json_pack("{s:o, s:o, s:o, s:o?}", "function",
						      text_json(function), "file",
						      text_json(frames[i].file), "line",
						      count_json(frames[i].line), "text",
						      text ? text_json(text) : NULL));
	}
	return list;
}

static json_t *instruction_json(const struct listing *listing,
				const struct listed_instruction *listed)
{
	uint64_t address = listed->instruction->address;
	g_autofree char *text = listing_text(listing, listed->instruction);
	json_t *calls = json_array();

	for (uint32_t i = 0; i < listed->call_count; i++) {
		json_t *callee = node_json(listed->calls[i].callee);

		json_object_set_new(callee, "calls", figure_json(&listed->calls[i].count));
		json_array_append_new(calls, callee);
	}

	json_t *json = json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "address", address_json(address),
				 "text", text_json(text), "count", figure_json(&listed->count),
				 "time_share", time_share_json(listing->report, listed->ns),
				 "source", source_json(listing, address), "callees", calls);
	return with_cpu_shares(json, listing->report, listed->ns, listed->kernel_ns);
}

static json_t *edge_json(const struct listed_edge *edge)
{
	static const char *const kinds[] = {[EDGE_FALL_THROUGH] = "fall_through",
					    [EDGE_TAKEN] = "taken",
					    [EDGE_JUMP_TABLE] = "jump_table"};

	return json_pack("{s:o, s:o, s:o?, s:s, s:o, s:f}", "from", address_json(edge->from), "to",
			 address_json(edge->to), "to_block",
			 edge->to_block == NO_BLOCK ? NULL : count_json(edge->to_block), "kind",
			 kinds[edge->kind], "count", figure_json(&edge->count), "share",
			 edge->share);
}

static json_t *block_json(const struct listing *listing, const struct block *block)
{
	const struct listed_instruction *first = &listing->instructions[block->first_instruction];
	json_t *instructions = json_array(), *edges = json_array();

	for (uint32_t i = 0; i < block->instruction_count; i++) {
		json_array_append_new(instructions, instruction_json(listing, &first[i]));
		for (uint32_t edge = 0; edge < first[i].edge_count; edge++)
			json_array_append_new(edges, edge_json(&first[i].edges[edge]));
	}
	return json_pack("{s:o, s:o, s:b, s:o, s:o, s:o}", "address", address_json(block->address),
			 "size", count_json(block->end - block->address), "landing_pad",
			 block->is_landing_pad, "count", figure_json(&first->count), "instructions",
			 instructions, "edges", edges);
}

json_t *listing_json(const struct listing *listing)
{
	json_t *blocks = json_array(), *notes = json_array();

	array_for_each(const struct block, block, listing->cfg->blocks)
		json_array_append_new(blocks, block_json(listing, block));

	g_autoptr(GPtrArray) sentences = listing_notes(listing);
	pointers_for_each(const char, sentence, sentences)
		json_array_append_new(notes, text_json(sentence));
	return json_pack("{s:s, s:o, s:o}", "quality", quality_name(listing->quality), "notes",
			 notes, "blocks", blocks);
}
