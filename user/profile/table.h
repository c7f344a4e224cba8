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
	/*
	 * For table_add_rows(): how many leading rows are in order, and how often it needed the
	 * index for the rest.
	 */
	size_t sorted, detours;
};

#define table_for_each(type, row, table) array_for_each(type, row, (table)->rows)

static inline uint64_t *table_row(const struct table *table, size_t number)
{
	return &g_array_index(table->rows, uint64_t, number * table->words);
}

void table_init(struct table *table, size_t row_size, unsigned key_words);
void table_done(struct table *table);

void table_add(struct table *table, const void *row);

/* Adds many rows, far faster if they are mostly in order. It may reorder the table. */
void table_add_rows(struct table *table, const uint64_t *rows, size_t count);

/* The values of the row with this key, or NULL. They move when a row is added. */
uint64_t *table_values(struct table *table, const void *key);

/* Orders the rows by key, first word first. */
void table_sort(struct table *table);

static inline int table_compare_keys(const struct table *table, const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	for (unsigned i = 0; i < table->key_words; i++) {
		if (left[i] != right[i])
			return compare_numbers(left[i], right[i]);
	}
	return 0;
}

/* The rows of a sorted table whose first word is at least `low` and below `high`. */
const void *table_range(const struct table *table, uint64_t low, uint64_t high, size_t *count);
