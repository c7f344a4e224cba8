#include "match/pairing.h"

#include "machine/shape.h"

static const struct keyed *keyed_at(GArray *things, unsigned index)
{
	return &g_array_index(things, struct keyed, index);
}

static int compare_keyed(const void *first, const void *second)
{
	const struct keyed *a = first, *b = second;

	return compare_numbers(a->key, b->key) ?: compare_numbers(a->index, b->index);
}

/* Moves `*next` past the elements that have this key, and returns how many there were. */
static unsigned take_run(GArray *things, unsigned *next, uint64_t key)
{
	unsigned first = *next;

	while (*next < things->len && keyed_at(things, *next)->key == key)
		++*next;
	return *next - first;
}

void pair_by_key(GArray *const things[AGES], enum ties ties, pair_visitor *visit, void *data)
{
	GArray *olds = things[OLD], *news = things[NEW];

	g_array_sort(olds, compare_keyed);
	g_array_sort(news, compare_keyed);
	for (unsigned old = 0, new = 0; old < olds->len &&new < news->len;) {
		uint64_t key = MIN(keyed_at(olds, old)->key, keyed_at(news, new)->key);
		unsigned count = take_run(olds, &old, key);

		if (take_run(news, &new, key) != count || !key ||
		    (count > 1 && ties == TIES_STAY_SINGLE))
			continue;
		for (; count > 0; count--)
			visit(keyed_at(olds, old - count)->index,
			      keyed_at(news, new - count)->index, data);
	}
}

uint32_t *partners_new(uint32_t count)
{
	uint32_t *partners = g_new(uint32_t, count + 1);

	for (uint32_t i = 0; i <= count; i++)
		partners[i] = NO_PARTNER;
	return partners;
}

uint64_t hash_text(const char *text, size_t length)
{
	uint64_t hash = length;

	for (size_t i = 0; i < length; i++)
		hash = hash_mix(hash, (uint8_t)text[i]);
	return hash;
}
