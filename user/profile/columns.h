/* From a table's columns, as a file holds them, to its rows and back. */
#pragma once

#include "base/byte_cursor.h"
#include "profile/table.h"

size_t column_length(const struct byte_cursor *column);

/*
 * Fills an empty table from packed columns of its first `words`, and the rest with zeros. False
 * unless they are of one length.
 */
bool columns_unpack(struct table *table, struct byte_cursor *columns, unsigned words);

struct packed_column {
	uint8_t *bytes; /* Freed with g_free(). */
	size_t size;
};

/* Packs a sorted table into `columns`, which has an element for each word of a row. */
void columns_pack(const struct table *table, struct packed_column *columns);
