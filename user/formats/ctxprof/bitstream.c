#include "formats/ctxprof/bitstream.h"

#define MAGIC_BITS 32
#define WORD_BITS 32
#define TOP_LEVEL_ID_WIDTH 2
#define BLOCK_ID_WIDTH 8
#define ID_WIDTH_WIDTH 4
#define OPERAND_WIDTH 6

enum item_id {
	ID_END_BLOCK,
	ID_ENTER_BLOCK,
	ID_DEFINE_ABBREVIATION,
	ID_PLAIN_RECORD,
};

struct bitstream_reader bitstream_reader_start(const uint8_t *data, size_t size)
{
	return (struct bitstream_reader){data, MIN(MAGIC_BITS, size * 8), size * 8,
					 TOP_LEVEL_ID_WIDTH};
}

static bool require_bits(const struct bitstream_reader *reader, uint64_t count, GError **error)
{
	return count <= reader->end - reader->position ||
	       fail(error, "it is cut short, or a block overruns its stated length");
}

static bool read_fixed(struct bitstream_reader *reader, unsigned width, uint64_t *value,
		       GError **error)
{
	*value = 0;
	if (!require_bits(reader, width, error))
		return false;
	for (unsigned bit = 0; bit < width; bit++, reader->position++)
		*value |= (uint64_t)(reader->data[reader->position / 8] >> reader->position % 8 & 1)
			  << bit;
	return true;
}

/* Chunks of `width` bits, low chunk first; the top bit of each says that another follows. */
static bool read_variable(struct bitstream_reader *reader, unsigned width, uint64_t *value,
			  GError **error)
{
	uint64_t more = UINT64_C(1) << (width - 1), chunk = more;

	*value = 0;
	for (unsigned shift = 0; chunk & more; shift += width - 1) {
		if (!read_fixed(reader, width, &chunk, error))
			return false;
		if (shift >= 64 || (chunk & ~more) > UINT64_MAX >> shift)
			return fail(error, "a number has more than 64 bits");
		*value |= (chunk & ~more) << shift;
	}
	return true;
}

static bool align(struct bitstream_reader *reader, GError **error)
{
	uint64_t padding;

	return read_fixed(reader, -reader->position % WORD_BITS, &padding, error);
}

static bool read_block(struct bitstream_reader *reader, struct bitstream_item *item, GError **error)
{
	uint64_t id_width, words;

	if (!read_variable(reader, BLOCK_ID_WIDTH, &item->code, error) ||
	    !read_variable(reader, ID_WIDTH_WIDTH, &id_width, error) || !align(reader, error) ||
	    !read_fixed(reader, WORD_BITS, &words, error) ||
	    !require_bits(reader, words * WORD_BITS, error))
		return false;
	if (id_width < TOP_LEVEL_ID_WIDTH || id_width > WORD_BITS)
		return fail(error, "a block has an impossible width of ids");
	item->content = (struct bitstream_reader){reader->data, reader->position,
						  reader->position + words * WORD_BITS, id_width};
	reader->position = item->content.end;
	return true;
}

static bool read_record(struct bitstream_reader *reader, struct bitstream_item *item,
			GArray *operands, GError **error)
{
	uint64_t count;

	if (!read_variable(reader, OPERAND_WIDTH, &item->code, error) ||
	    !read_variable(reader, OPERAND_WIDTH, &count, error))
		return false;
	if (count > MIN((reader->end - reader->position) / OPERAND_WIDTH, G_MAXINT))
		return fail(error, "a record claims more numbers than its block can hold");
	g_array_set_size(operands, count);
	array_for_each(uint64_t, operand, operands)
		if (!read_variable(reader, OPERAND_WIDTH, operand, error))
			return false;
	return true;
}

bool bitstream_read_item(struct bitstream_reader *reader, struct bitstream_item *item,
			 GArray *operands, GError **error)
{
	uint64_t id;

	*item = (struct bitstream_item){.kind = BITSTREAM_END};
	if (!read_fixed(reader, reader->id_width, &id, error))
		return false;
	switch (id) {
	case ID_END_BLOCK:
		return align(reader, error) &&
		       (reader->position == reader->end ||
			fail(error, "a block ends before its stated length"));
	case ID_ENTER_BLOCK:
		item->kind = BITSTREAM_BLOCK;
		return read_block(reader, item, error);
	case ID_PLAIN_RECORD:
		item->kind = BITSTREAM_RECORD;
		return read_record(reader, item, operands, error);
	default:
		return fail(error, "it has abbreviated records, which this format never uses");
	}
}

struct bitstream_writer bitstream_writer_start(GString *out, const char *magic)
{
	struct bitstream_writer writer = {out, out->len, 0};

	g_string_append(out, magic);
	return writer;
}

static void write_fixed(struct bitstream_writer *writer, unsigned width, uint64_t value)
{
	GString *out = writer->out;

	for (unsigned bit = 0; bit < width; bit++, writer->free_bits--) {
		if (writer->free_bits == 0) {
			g_string_append_c(out, 0);
			writer->free_bits = 8;
		}
		out->str[out->len - 1] |= (value >> bit & 1) << (8 - writer->free_bits);
	}
}

static void write_variable(struct bitstream_writer *writer, unsigned width, uint64_t value)
{
	uint64_t more = UINT64_C(1) << (width - 1);

	for (; value >= more; value >>= width - 1)
		write_fixed(writer, width, value | more);
	write_fixed(writer, width, value);
}

static void pad(struct bitstream_writer *writer)
{
	size_t position = (writer->out->len - writer->start) * 8 - writer->free_bits;

	write_fixed(writer, -position % WORD_BITS, 0);
}

size_t bitstream_begin_block(struct bitstream_writer *writer, uint64_t id)
{
	write_fixed(writer, TOP_LEVEL_ID_WIDTH, ID_ENTER_BLOCK);
	write_variable(writer, BLOCK_ID_WIDTH, id);
	write_variable(writer, ID_WIDTH_WIDTH, TOP_LEVEL_ID_WIDTH);
	pad(writer);
	write_fixed(writer, WORD_BITS, 0);
	return writer->out->len;
}

void bitstream_end_block(struct bitstream_writer *writer, size_t block)
{
	write_fixed(writer, TOP_LEVEL_ID_WIDTH, ID_END_BLOCK);
	pad(writer);

	uint32_t words = GUINT32_TO_LE((writer->out->len - block) / sizeof(words));

	memcpy(writer->out->str + block - sizeof(words), &words, sizeof(words));
}

void bitstream_write_record(struct bitstream_writer *writer, uint64_t code,
			    const uint64_t *operands, size_t count)
{
	write_fixed(writer, TOP_LEVEL_ID_WIDTH, ID_PLAIN_RECORD);
	write_variable(writer, OPERAND_WIDTH, code);
	write_variable(writer, OPERAND_WIDTH, count);
	for (size_t i = 0; i < count; i++)
		write_variable(writer, OPERAND_WIDTH, operands[i]);
}
