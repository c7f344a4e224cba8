#include "profile/columns.h"

#define ROWS_IN_CACHE 256
#define TOP_BITS UINT64_C(0x8080808080808080)

/* Each varint ends in a byte without the top bit. */
static size_t count_cells(const struct byte_cursor *column)
{
	size_t count = 0, i = 0;

	for (uint64_t bytes; i + sizeof(bytes) <= column->size; i += sizeof(bytes)) {
		memcpy(&bytes, column->data + i, sizeof(bytes));
		count += ((~bytes & TOP_BITS) >> 7) * 0x0101010101010101 >> 56;
	}
	for (; i < column->size; i++)
		count += column->data[i] < 0x80;
	return count;
}

/* Lengths vary at random, so a loop over the bytes would mispredict once a cell. */
static inline uint64_t take_varint(struct byte_cursor *column)
{
	uint64_t bits = TOP_BITS;

	if (G_LIKELY(column->position + sizeof(bits) <= column->size))
		memcpy(&bits, column->data + column->position, sizeof(bits));
	bits = GUINT64_FROM_LE(bits);

	uint64_t ends = ~bits & TOP_BITS;
	if (G_UNLIKELY(!ends))
		return byte_cursor_leb128(column, false);
	column->position += __builtin_ctzll(ends) / 8 + 1;
	bits &= ends ^ (ends - 1);
	bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
	bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
	return (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
}

static inline uint64_t from_zigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* Into every `stride`th word. A key column holds differences, which are summed up in `*key`. */
G_ALWAYS_INLINE static inline void unpack_cells(struct byte_cursor *column, bool is_narrow,
						uint64_t *key, uint64_t *cell, size_t count,
						size_t stride)
{
	struct byte_cursor local = *column;
	uint64_t sum = key ? *key : 0;

	for (; count > 0; count--, cell += stride) {
		uint64_t value =
			from_zigzag(is_narrow ? local.data[local.position++] : take_varint(&local));

		*cell = key ? sum += value : value;
	}
	*column = local;
	if (key)
		*key = sum;
}

bool columns_unpack(struct table *table, struct byte_cursor *columns)
{
	const unsigned words = table->words;
	size_t rows = count_cells(&columns[0]);
	uint64_t keys[TABLE_MAX_WORDS] = {0};
	bool is_narrow[TABLE_MAX_WORDS]; /* Each cell is one byte. */

	/* So the rows take at most 8 bytes of memory for each byte of the message. */
	for (unsigned word = 0; word < words; word++) {
		if (columns[word].size < rows)
			return false;
		is_narrow[word] = columns[word].size == rows && count_cells(&columns[word]) == rows;
	}
	g_array_set_size(table->rows, rows);

	for (size_t row = 0; row < rows; row += ROWS_IN_CACHE) {
		size_t count = MIN(rows - row, ROWS_IN_CACHE);

		for (unsigned word = 0; word < words; word++) {
			uint64_t *key = word < table->key_words ? &keys[word] : NULL;
			uint64_t *cell = table_row(table, row) + word;

			if (is_narrow[word])
				unpack_cells(&columns[word], true, key, cell, count, words);
			else
				unpack_cells(&columns[word], false, key, cell, count, words);
		}
	}
	for (unsigned word = 0; word < words; word++) {
		if (columns[word].overrun || byte_cursor_left(&columns[word]) > 0)
			return false;
	}
	table->sorted = rows;
	return true;
}
