#include "profile/table.h"

#include <stdlib.h>
#include <string.h>

#define SMALLEST_INDEX 64
/* Walking past more rows than this is slower than a look-up in the index. */
#define LONGEST_WALK 48
#define WORDS_TO_PREFETCH 256
/* Sorting pays once the index has been used this often for each row. */
#define LOOK_UPS_WORTH_A_SORT 2

void table_init(struct table *table, size_t row_size, unsigned key_words)
{
	*table = (struct table){
		.rows = g_array_new(FALSE, FALSE, row_size),
		.key_words = key_words,
		.words = row_size / sizeof(uint64_t),
	};
}

void table_done(struct table *table)
{
	g_clear_pointer(&table->rows, g_array_unref);
	g_clear_pointer(&table->index, g_free);
}

/* Random, so that no file can be made whose keys all collide. */
static uint64_t hash_seed;

__attribute__((constructor)) static void choose_hash_seed(void)
{
	hash_seed = (uint64_t)g_random_int() << 32 | g_random_int();
}

static uint64_t hash_key(const struct table *table, const uint64_t *key)
{
	uint64_t hash = hash_seed;

	for (unsigned i = 0; i < table->key_words; i++) {
		unsigned __int128 product = (unsigned __int128)(hash ^ key[i]) * 0x9e3779b97f4a7c15;

		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return hash;
}

/* The slot that holds the key, or the empty one where it belongs. */
static uint32_t *find_slot(const struct table *table, const uint64_t *key)
{
	for (uint64_t position = hash_key(table, key);; position++) {
		uint32_t *slot = &table->index[position & (table->index_size - 1)];

		if (*slot == 0 || table_compare_keys(table, table_row(table, *slot - 1), key) == 0)
			return slot;
	}
}

static void rebuild_index(struct table *table)
{
	table->index_size = SMALLEST_INDEX;
	while (table->index_size <= 2 * (size_t)table->rows->len)
		table->index_size *= 2;
	g_free(table->index);
	table->index = g_new0(uint32_t, table->index_size);
	for (uint32_t i = 0; i < table->rows->len; i++)
		*find_slot(table, table_row(table, i)) = i + 1;
}

static inline void add_values(const struct table *table, uint64_t *sum, const uint64_t *row)
{
	for (unsigned i = table->key_words; i < table->words; i++)
		sum[i] = saturating_add(sum[i], row[i]);
}

/* Returns the row's number. */
static size_t add_by_index(struct table *table, const uint64_t *row)
{
	if (table->index_size <= 2 * (size_t)table->rows->len)
		rebuild_index(table);

	uint32_t *slot = find_slot(table, row);
	if (*slot == 0) {
		g_array_append_vals(table->rows, row, 1);
		*slot = table->rows->len;
	} else {
		add_values(table, table_row(table, *slot - 1), row);
	}
	return *slot - 1;
}

void table_add(struct table *table, const void *row)
{
	add_by_index(table, row);
}

/* Looks a little way on from `*next`, and moves that up to the row. */
static inline uint64_t *walk_to(const struct table *table, const uint64_t *key, size_t *next)
{
	size_t end = MIN(*next + LONGEST_WALK, table->sorted);

	for (uint64_t *row = table_row(table, *next); *next < end; ++*next, row += table->words) {
		__builtin_prefetch(row + WORDS_TO_PREFETCH, 1);
		if (row[0] < key[0])
			continue;

		int order = table_compare_keys(table, row, key);
		if (order >= 0)
			return order == 0 ? row : NULL;
	}
	return NULL;
}

/*
 * Each look-up in the hash index costs two cache misses, so sorted rows are merged in by walking
 * along the table instead.
 */
void table_add_rows(struct table *table, const uint64_t *rows, size_t count)
{
	size_t next = 0;

	table->sorted = MIN(table->sorted, table->rows->len);
	if (table->detours > LOOK_UPS_WORTH_A_SORT * (size_t)table->rows->len)
		table_sort(table);

	/*
	 * With a local copy the compiler can keep these fields in registers, as no store to a count
	 * can change them.
	 */
	const struct table shape = *table;
	for (const uint64_t *row = rows; row < rows + count * shape.words; row += shape.words) {
		__builtin_prefetch(row + WORDS_TO_PREFETCH);

		uint64_t *sum = shape.sorted ? walk_to(&shape, row, &next) : NULL;

		if (sum) {
			add_values(&shape, sum, row);
			next++;
			continue;
		}

		size_t number = add_by_index(table, row);
		if (number < table->sorted)
			next = number + 1;
		else
			table->detours++;
	}
}

uint64_t *table_values(struct table *table, const void *key)
{
	if (!table->index)
		rebuild_index(table);

	uint32_t number = *find_slot(table, key);
	return number ? table_row(table, number - 1) + table->key_words : NULL;
}

static int compare_rows(const void *a, const void *b, void *table)
{
	return table_compare_keys(table, a, b);
}

static size_t count_rows_in_order(const struct table *table)
{
	size_t count = MIN(table->rows->len, 1);

	while (count < table->rows->len &&
	       table_compare_keys(table, table_row(table, count - 1), table_row(table, count)) <= 0)
		count++;
	return count;
}

/* Sorts the rows from `head` on, and merges them in from the back. */
static void sort_tail(struct table *table, size_t head)
{
	const size_t row_size = table->words * sizeof(uint64_t);
	size_t tail = table->rows->len - head;
	g_autofree uint64_t *rows = g_memdup2(table_row(table, head), tail * row_size);

	qsort_r(rows, tail, row_size, compare_rows, table);
	for (; tail > 0; tail--) {
		const uint64_t *last = rows + (tail - 1) * table->words;
		size_t end = head;

		while (head > 0 && table_compare_keys(table, table_row(table, head - 1), last) > 0)
			head--;
		memmove(table_row(table, head + tail), table_row(table, head),
			(end - head) * row_size);
		memcpy(table_row(table, head + tail - 1), last, row_size);
	}
}

/* Most tables were sorted before, and have gained few rows since. */
void table_sort(struct table *table)
{
	size_t head = count_rows_in_order(table);

	if (head < table->rows->len)
		sort_tail(table, head);
	g_clear_pointer(&table->index, g_free);
	table->index_size = 0;
	table->sorted = table->rows->len;
	table->detours = 0;
}

const void *table_range(const struct table *table, uint64_t low, uint64_t high, size_t *count)
{
	size_t first = low ? array_rank(table->rows, low - 1) : 0;

	*count = high > low ? array_rank(table->rows, high - 1) - first : 0;
	return *count ? table_row(table, first) : NULL;
}
