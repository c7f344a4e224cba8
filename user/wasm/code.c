#include "wasm/code.h"

#include "profile/wasm.h"
#include "wasm/encoding.h"
#include "wasm/module.h"

#define CODE_ALIGNMENT 32
#define MOST_TABLE_BYTES_PER_BYTE 16 /* Per byte of code. Real tables need less than one. */
#define OWNER_WORDS 64 /* How far to search a NativeModule. Its file is 25 to 30 words in. */

enum tier {
	TIER_LIFTOFF = 1,
	TIER_TURBOFAN = 2,
	TIER_MASK = 3
};

/* A SourcePosition: a flag, then an offset and the number of an inlining, both from 1. */
#define POSITION_OFFSET_SHIFT 1
#define POSITION_INLINING_SHIFT 31

struct search {
	GArray *regions, *codes;
	const struct code_layout *layout;
	uint64_t lowest, highest; /* The bounds of all code. */
};

static uint64_t word_at(const uint8_t *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, bytes + offset, sizeof(word));
	return word;
}

static uint32_t number_at(const uint8_t *bytes, size_t offset)
{
	return word_at(bytes, offset);
}

static void consider(struct search *search, const uint8_t *object)
{
	const struct code_layout *layout = search->layout;
	unsigned kind = object[layout->flags] % (1 << layout->kind_bits);
	enum tier tier = object[layout->flags] >> layout->kind_bits & TIER_MASK;
	const struct code code = {
		.owner = word_at(object, 0),
		.start = word_at(object, sizeof(uint64_t)),
		.size = number_at(object, layout->size),
		.function = number_at(object, layout->function),
		.is_optimized = tier == TIER_TURBOFAN,
		.tables = word_at(object, layout->metadata) +
			  number_at(object, layout->traps_size) +
			  number_at(object, layout->relocations_size),
		.positions_size = number_at(object, layout->positions_size),
		.inlinings_size = number_at(object, layout->inlinings_size),
	};
	const struct region *region = regions_find(search->regions, code.start);
	bool is_function = kind == 0 && (tier == TIER_LIFTOFF || tier == TIER_TURBOFAN);

	if (region && region->is_code && code.size > 0 && code.size <= region->end - code.start &&
	    is_function == (code.function != NO_FUNCTION) &&
	    regions_find(search->regions, code.owner))
		g_array_append_val(search->codes, code);
}

static void search_piece(uint64_t address G_GNUC_UNUSED, const uint8_t *piece, size_t size,
			 void *data)
{
	struct search *search = data;

	for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
		uint64_t start = word_at(piece, offset + sizeof(uint64_t));

		if (start >= search->lowest && start < search->highest &&
		    start % CODE_ALIGNMENT == 0)
			consider(search, piece + offset);
	}
}

GArray *codes_find(const struct memory *memory, GArray *regions, const struct engine *engine,
		   bool is_thorough)
{
	struct search search = {regions, array_new(struct code), &engine->code, UINT64_MAX, 0};

	array_for_each(const struct region, region, regions) {
		if (region->is_code) {
			search.lowest = MIN(search.lowest, region->start);
			search.highest = region->end;
		}
	}
	array_for_each(const struct region, region, regions) {
		if (!region->is_code && (is_thorough || region->is_malloc))
			memory_visit(memory, region, search_piece, &search);
	}
	g_array_sort(search.codes, compare_leading_keys);
	return search.codes;
}

static uint64_t take_zigzag(struct byte_cursor *cursor)
{
	uint64_t number = take_number(cursor);

	return number >> 1 ^ -(number & 1);
}

static bool decode_site(const struct code *code, GArray *inlinings, uint64_t position,
			struct site *site)
{
	uint64_t inlining = position >> POSITION_INLINING_SHIFT;

	if (inlining > inlinings->len)
		return false;
	site->function = inlining ? g_array_index(inlinings, struct inlining, inlining - 1).callee
				  : code->function;
	site->offset =
		(position % (UINT64_C(1) << POSITION_INLINING_SHIFT) >> POSITION_OFFSET_SHIFT) - 1;
	return site->offset <= WASM_MAX_OFFSET;
}

static bool decode_inlinings(const struct code *code, const struct code_layout *layout,
			     struct byte_cursor table, GArray *inlinings)
{
	while (byte_cursor_left(&table)) {
		struct inlining inlining = {.callee = byte_cursor_take(&table, sizeof(uint32_t))};

		byte_cursor_slice(&table,
				  layout->bytes_per_inlining - sizeof(uint32_t) - sizeof(uint64_t));
		if (!decode_site(code, inlinings, byte_cursor_take(&table, sizeof(uint64_t)),
				 &inlining.site) ||
		    table.overrun)
			return false;
		g_array_append_val(inlinings, inlining);
	}
	return true;
}

/*
 * Each entry has two deltas: one of the code offset (which starts at -1), with flags, and one of
 * the source position.
 */
static bool decode_positions(const struct code *code, const struct code_layout *layout,
			     struct byte_cursor table, GArray *inlinings, GArray *positions)
{
	struct position position = {.code_offset = -1};
	uint64_t source = 0;

	while (byte_cursor_left(&table)) {
		position.code_offset += take_number(&table) >> (layout->has_position_flags ? 2 : 1);
		source += take_zigzag(&table);
		if (table.overrun || position.code_offset > code->size ||
		    !decode_site(code, inlinings, source, &position.site))
			return false;
		g_array_append_val(positions, position);
	}
	return true;
}

void code_read_tables(const struct code *code, const struct memory *memory,
		      const struct engine *engine, GArray *positions, GArray *inlinings)
{
	uint64_t size = (uint64_t)code->positions_size + code->inlinings_size;
	g_autoptr(GBytes) bytes = size / MOST_TABLE_BYTES_PER_BYTE <= code->size
					  ? memory_read_bytes(memory, code->tables, size)
					  : NULL;
	struct byte_cursor rest = byte_cursor_of(bytes);
	struct byte_cursor first = byte_cursor_slice(&rest, rest.size ? code->positions_size : 0);

	if (decode_inlinings(code, &engine->code, rest, inlinings) &&
	    decode_positions(code, &engine->code, first, inlinings, positions))
		return;
	g_array_set_size(positions, 0);
	g_array_set_size(inlinings, 0);
}

/* One of the NativeModule's words points to a pair: the start and the size of the file. */
GBytes *owner_read_file(uint64_t owner, const struct memory *memory, GArray *regions, size_t limit)
{
	uint64_t words[OWNER_WORDS];
	size_t count = memory_read_some(memory, owner, words, sizeof(words)) / sizeof(*words);

	for (size_t i = 0; i < count; i++) {
		struct {
			uint64_t start, size;
		} file;
		char magic[WASM_MAGIC_SIZE];

		if (regions_find(regions, words[i]) &&
		    memory_read(memory, words[i], &file, sizeof(file)) &&
		    regions_find(regions, file.start) &&
		    memory_read(memory, file.start, magic, sizeof(magic)) &&
		    memcmp(magic, WASM_MAGIC, sizeof(magic)) == 0)
			return file.size <= limit ? memory_read_bytes(memory, file.start, file.size)
						  : NULL;
	}
	return NULL;
}
