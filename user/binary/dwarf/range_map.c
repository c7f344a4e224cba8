#include "binary/dwarf/range_map.h"

/* The addresses from `start` up to the next piece. */
struct piece {
	uint64_t start;
	uint32_t owner;
	/*
	 * A link for skipping ahead: all pieces from this one to just before that index have
	 * owners.
	 */
	uint32_t unowned;
};

static GArray *cut_into_pieces(GArray *ranges)
{
	g_autoptr(GArray) bounds = array_new(uint64_t);
	GArray *pieces = array_new(struct piece);

	array_for_each(struct owned_range, range, ranges) {
		g_array_append_val(bounds, range->start);
		g_array_append_val(bounds, range->end);
	}
	g_array_sort(bounds, compare_leading_keys);
	array_for_each(uint64_t, bound, bounds) {
		struct piece piece = {*bound, NO_OWNER, pieces->len};

		if (pieces->len == 0 || *bound != bound[-1])
			g_array_append_val(pieces, piece);
	}
	return pieces;
}

/* Compresses the path as it goes, as in union-find, so that no piece is passed many times. */
static uint32_t next_unowned(struct piece *pieces, uint32_t index)
{
	while (pieces[index].unowned != index) {
		pieces[index].unowned = pieces[pieces[index].unowned].unowned;
		index = pieces[index].unowned;
	}
	return index;
}

GArray *range_map_new(GArray *ranges, enum range_precedence precedence)
{
	GArray *map = cut_into_pieces(ranges);
	struct piece *pieces = (void *)map->data;

	for (guint i = 0; i < ranges->len; i++) {
		guint turn = precedence == FIRST_RANGE_WINS ? i : ranges->len - 1 - i;
		const struct owned_range *range = &g_array_index(ranges, struct owned_range, turn);

		for (uint32_t at = next_unowned(pieces, array_rank(map, range->start) - 1);
		     pieces[at].start < range->end; at = next_unowned(pieces, at)) {
			pieces[at].owner = range->owner;
			pieces[at].unowned = at + 1;
		}
	}
	return map;
}

uint32_t range_map_owner(GArray *map, uint64_t address)
{
	size_t rank = array_rank(map, address);

	return rank ? g_array_index(map, struct piece, rank - 1).owner : NO_OWNER;
}
