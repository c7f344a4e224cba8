#include "profile/columns.h"

#define ROWS_IN_CACHE 256
#define TOP_BITS UINT64_C(0x8080808080808080)
#define EACH_BYTE UINT64_C(0x0101010101010101)
#define GATHER_TOP_BITS UINT64_C(0x0002040810204081)
#define BLOCK_SIZE 64
#define LONGEST_VARINT 10

static inline uint64_t load_word(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return GUINT64_FROM_LE(word);
}

/* Counts the cells. Each is a varint, which ends in a byte without the top bit. */
size_t column_length(const struct byte_cursor *column)
{
	size_t count = 0, i = 0;

	for (; i + sizeof(uint64_t) <= column->size; i += sizeof(uint64_t))
		count += ((~load_word(column->data + i) & TOP_BITS) >> 7) * EACH_BYTE >> 56;
	for (; i < column->size; i++)
		count += column->data[i] < 0x80;
	return count;
}

static inline uint64_t from_zigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/*
 * This and unpack_varints() fill every `stride`th word. This one is the quick case, in which each
 * cell is one byte.
 */
static void unpack_bytes(struct byte_cursor *column, uint64_t *cell, size_t count, size_t stride)
{
	const uint8_t *byte = column->data + column->position;

	column->position += count;
	for (; count > 0; count--, cell += stride)
		*cell = from_zigzag(*byte++);
}

/* Bit N says whether a varint ends in byte N of the block. */
static inline uint64_t find_ends(const uint8_t *block)
{
	uint64_t ends = 0;

	for (unsigned i = 0; i < BLOCK_SIZE; i += sizeof(uint64_t))
		ends |= (~load_word(block + i) & TOP_BITS) * GATHER_TOP_BITS >> 56 << i;
	return ends;
}

/* The varint of up to four bytes that starts at `byte`. */
static inline uint64_t short_varint(const uint8_t *byte, unsigned length)
{
	static const uint32_t payloads[] = {0, 0x7f, 0x7f7f, 0x7f7f7f, 0x7f7f7f7f};
	uint32_t bits = (uint32_t)load_word(byte) & payloads[length];

	bits -= (bits & 0x7f007f00) >> 1;
	return (bits & 0x3fff) | bits >> 16 << 14;
}

/*
 * Finds where all the varints of a block end before it decodes any. The CPU can then work on
 * several at once, and need not predict their lengths.
 */
static void unpack_varints(struct byte_cursor *column, uint64_t *cell, size_t count, size_t stride)
{
	const uint64_t *const last = cell + (count - 1) * stride;

	for (;; cell += stride) {
		const uint8_t *block = column->data + column->position;
		bool is_whole = byte_cursor_left(column) >= BLOCK_SIZE + sizeof(uint64_t);
		unsigned start = 0;

		for (uint64_t ends = is_whole ? find_ends(block) : 0; ends && cell < last;
		     ends &= ends - 1, cell += stride) {
			unsigned end = (unsigned)__builtin_ctzll(ends) + 1;

			if (G_UNLIKELY(end - start > sizeof(uint32_t)))
				break;
			*cell = from_zigzag(short_varint(block + start, end - start));
			start = end;
		}
		column->position += start;
		*cell = from_zigzag(byte_cursor_leb128(column, false));
		if (cell == last)
			return;
	}
}

/* A key column is stored as differences between rows, so add them up. */
static void sum_up(uint64_t *key, uint64_t *cell, size_t count, size_t stride)
{
	uint64_t sum = *key;

	for (; count > 0; count--, cell += stride)
		*cell = sum += *cell;
	*key = sum;
}

bool columns_unpack(struct table *table, struct byte_cursor *columns, unsigned words)
{
	const size_t rows = column_length(&columns[0]);
	uint64_t keys[TABLE_MAX_WORDS] = {0};

	for (unsigned word = 1; word < words; word++) {
		if (column_length(&columns[word]) != rows)
			return false;
	}
	g_array_set_size(table->rows, rows);
	for (size_t row = 0; row < rows; row += ROWS_IN_CACHE) {
		size_t count = MIN(rows - row, ROWS_IN_CACHE);

		if (words < table->words)
			memset(table_row(table, row), 0, count * table->words * sizeof(uint64_t));
		for (unsigned word = 0; word < words; word++) {
			uint64_t *cell = table_row(table, row) + word;

			if (columns[word].size == rows)
				unpack_bytes(&columns[word], cell, count, table->words);
			else
				unpack_varints(&columns[word], cell, count, table->words);
			if (word < table->key_words)
				sum_up(&keys[word], cell, count, table->words);
		}
	}
	for (unsigned word = 0; word < words; word++) {
		if (columns[word].overrun || byte_cursor_left(&columns[word]) > 0)
			return false;
	}
	table->sorted = rows;
	return true;
}

/*
 * Writes every `stride`th word as a varint, and returns the end of the bytes. `key` is NULL for a
 * column of values.
 */
static uint8_t *pack_cells(uint8_t *byte, const uint64_t *cell, size_t count, size_t stride,
			   uint64_t *key)
{
	uint64_t base = key ? *key : 0;

	for (; count > 0; count--, cell += stride) {
		uint64_t difference = *cell - base;
		uint64_t zigzag = difference << 1 ^ -(difference >> 63);

		base = key ? *cell : 0;
		for (; zigzag >= 0x80; zigzag >>= 7)
			*byte++ = zigzag | 0x80;
		*byte++ = zigzag;
	}
	if (key)
		*key = base;
	return byte;
}

void columns_pack(const struct table *table, struct packed_column *columns)
{
	const size_t rows = table->rows->len;
	uint64_t keys[TABLE_MAX_WORDS] = {0};

	/*
	 * Each buffer has room for the worst case, since pages that are never written cost nothing.
	 */
	for (unsigned word = 0; word < table->words; word++)
		columns[word] = (struct packed_column){g_malloc_n(rows, LONGEST_VARINT), 0};
	for (size_t row = 0; row < rows; row += ROWS_IN_CACHE) {
		for (unsigned word = 0; word < table->words; word++) {
			struct packed_column *column = &columns[word];
			uint8_t *end = pack_cells(column->bytes + column->size,
						  table_row(table, row) + word,
						  MIN(rows - row, ROWS_IN_CACHE), table->words,
						  word < table->key_words ? &keys[word] : NULL);

			column->size = end - column->bytes;
		}
	}
}
