/* Small things that nearly every file wants: fixed-width integers, loops and searches. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Points `item`, declared here as `type *`, at each element of a GArray. */
#define array_for_each(type, item, array)                                                          \
	for (__typeof__(type) *(item) = (void *)(array)->data;                                     \
	     (item) && (item) < (__typeof__(type) *)(void *)(array)->data + (array)->len;          \
	     (item)++)

#define array_new(type) g_array_new(FALSE, TRUE, sizeof(type))

/* -1, 0 or 1, for comparison functions. */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
	uint64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t saturating_subtract(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/*
 * How many elements have a key of at most `key`, in an array whose elements start with a uint64_t
 * and are sorted by it. So the last element at or below the key has the index result - 1.
 */
static inline size_t array_rank(GArray *array, uint64_t key)
{
	size_t stride = g_array_get_element_size(array);
	size_t low = 0, high = array->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)(const void *)(array->data + middle * stride) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Orders such elements, for g_array_sort(). */
static inline int compare_leading_keys(const void *a, const void *b)
{
	return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}
