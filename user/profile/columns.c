#include "profile/columns.h"

#define ROWS_IN_CACHE 256
#define TOP_BITS UINT64_C(0x8080808080808080)
#define EACH_BYTE UINT64_C(0x0101010101010101)

/* Each varint ends in a byte without the top bit. */
static size_t count_cells(const struct byte_cursor *column)
{
	size_t count = 0, i = 0;

	for (uint64_t bytes; i + sizeof(bytes) <= column->size; i += sizeof(bytes)) {
		memcpy(&bytes, column->data + i, sizeof(bytes));
		count += ((~bytes & TOP_BITS) >> 7) * EACH_BYTE >> 56;
	}
	for (; i < column->size; i++)
		count += column->data[i] < 0x80;
	return count;
}

static inline uint64_t from_zigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* These two fill every `stride`th word. Here each cell is one byte. */
static void unpack_bytes(struct byte_cursor *column, uint64_t *cell, size_t count, size_t stride)
{
	const uint8_t *byte = column->data + column->position;

	column->position += count;
	for (; count > 0; count--, cell += stride)
		*cell = from_zigzag(*byte++);
}

/* Lengths vary at random, so a loop over each cell's bytes would mispredict once a cell. */
static void unpack_varints(struct byte_cursor *column, uint64_t *cell, size_t count, size_t stride)
{
	const uint8_t *const data = column->data;
	const uint64_t loads_end = saturating_subtract(column->size, sizeof(uint32_t));
	uint64_t position = column->position;

	for (; count > 0; count--, cell += stride) {
		uint32_t bits = UINT32_MAX;

		if (G_LIKELY(position < loads_end))
			memcpy(&bits, data + position, sizeof(bits));
		bits = GUINT32_FROM_LE(bits);

		uint32_t ends = ~bits & (uint32_t)TOP_BITS;
		if (G_UNLIKELY(!ends)) {
			column->position = position;
			*cell = from_zigzag(byte_cursor_leb128(column, false));
			position = column->position;
			continue;
		}
		position += (unsigned)__builtin_ctz(ends) / 8 + 1;
		bits &= (ends - 1) & ~ends;
		bits = (bits & 0x007f007f) | (bits & 0x7f007f00) >> 1;
		*cell = from_zigzag((bits & 0x3fff) | bits >> 16 << 14);
	}
	column->position = position;
}

/* A key column holds differences. */
static void sum_up(uint64_t *key, uint64_t *cell, size_t count, size_t stride)
{
	uint64_t sum = *key;

	for (; count > 0; count--, cell += stride)
		*cell = sum += *cell;
	*key = sum;
}

bool columns_unpack(struct table *table, struct byte_cursor *columns)
{
	const unsigned words = table->words;
	const size_t rows = count_cells(&columns[0]);
	uint64_t keys[TABLE_MAX_WORDS] = {0};

	for (unsigned word = 1; word < words; word++) {
		if (count_cells(&columns[word]) != rows)
			return false;
	}
	g_array_set_size(table->rows, rows);
	for (size_t row = 0; row < rows; row += ROWS_IN_CACHE) {
		size_t count = MIN(rows - row, ROWS_IN_CACHE);

		for (unsigned word = 0; word < words; word++) {
			uint64_t *cell = table_row(table, row) + word;

			if (columns[word].size == rows)
				unpack_bytes(&columns[word], cell, count, words);
			else
				unpack_varints(&columns[word], cell, count, words);
			if (word < table->key_words)
				sum_up(&keys[word], cell, count, words);
		}
	}
	for (unsigned word = 0; word < words; word++) {
		if (columns[word].overrun || byte_cursor_left(&columns[word]) > 0)
			return false;
	}
	table->sorted = rows;
	return true;
}
