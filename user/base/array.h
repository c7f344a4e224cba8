/* Small things that nearly every file wants: fixed-width integers, loops and searches. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Points `item`, declared here as `type *`, at each element of a GArray. */
#define array_for_each(type, item, array)                                                          \
	for (__typeof__(type) *(item) = (void *)(array)->data;                                     \
	     (item) && (item) < (__typeof__(type) *)(void *)(array)->data + (array)->len;          \
	     (item)++)

/* The same for a GPtrArray, which may grow meanwhile: `item` is each pointer in turn. */
#define pointers_for_each(type, item, array)                                                       \
	for (__typeof__(type) *(item), *item##_index = NULL;                                       \
	     (uintptr_t)item##_index < (array)->len &&                                             \
	     ((item) = (array)->pdata[(uintptr_t)item##_index], true);                             \
	     item##_index = (void *)((uintptr_t)item##_index + 1))

#define array_new(type) g_array_new(FALSE, TRUE, sizeof(type))

/* -1, 0 or 1, for comparison functions. */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
	uint64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline void add_to(uint64_t *sum, uint64_t part)
{
	*sum = saturating_add(*sum, part);
}

static inline uint64_t saturating_subtract(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline uint64_t saturating_round(double count)
{
	return count < 0x1p64 ? (uint64_t)(count + 0.5) : UINT64_MAX;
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

/* The last such element whose key is exactly `key`, or NULL. */
static inline void *array_find(GArray *array, uint64_t key)
{
	size_t rank = array_rank(array, key);
	void *last = rank ? array->data + (rank - 1) * g_array_get_element_size(array) : NULL;

	return last && *(const uint64_t *)last == key ? last : NULL;
}

/* Sorts such an array, and keeps the first element of each key. */
static inline void array_sort_unique(GArray *array)
{
	size_t stride = g_array_get_element_size(array), kept = 0;

	g_array_sort(array, compare_leading_keys);
	for (size_t i = 0; i < array->len; i++) {
		const char *element = array->data + i * stride;

		if (kept == 0 || compare_leading_keys(array->data + (kept - 1) * stride, element))
			memmove(array->data + kept++ * stride, element, stride);
	}
	g_array_set_size(array, kept);
}
