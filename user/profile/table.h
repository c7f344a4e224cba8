/*
 * Counts by key. A row is a struct of uint64_t words: first the key, then the values. Adding a row
 * whose key is present adds up the values, and they saturate.
 */
#pragma once

#include "base/array.h"

#define TABLE_MAX_WORDS 16

struct table {
	GArray *rows;
	unsigned key_words, words;
	uint32_t *index; /* Hash slots holding row numbers from 1; built on demand. */
	size_t index_size;
};

#define table_for_each(type, row, table) array_for_each(type, row, (table)->rows)

static inline uint64_t *table_row(const struct table *table, size_t number)
{
	return &g_array_index(table->rows, uint64_t, number * table->words);
}

void table_init(struct table *table, size_t row_size, unsigned key_words);
void table_done(struct table *table);

void table_add(struct table *table, const void *row);

/* The values of the row with this key, or NULL. They move when a row is added. */
uint64_t *table_values(struct table *table, const void *key);

/* Orders the rows by key, first word first. */
void table_sort(struct table *table);
int table_compare_keys(const struct table *table, const void *a, const void *b);

/* The rows of a sorted table whose first word is at least `low` and below `high`. */
const void *table_range(const struct table *table, uint64_t low, uint64_t high, size_t *count);
