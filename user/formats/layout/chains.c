/*
 * Each piece starts as a chain of its own. The two chains whose merging gains the most are merged,
 * until no merge gains anything. The chains are then sorted so that the busiest bytes come first.
 *
 * Blocks are scored by ext-TSP (Newell and Pupyrev, "Improved Basic Block Reordering", 2020), which
 * rewards fall-throughs and short jumps. Functions are scored by the distance of their calls, as in
 * the cache-directed sort of BOLT and lld.
 */
#include "formats/layout/chains.h"

#include <math.h>

/* In ext-TSP, a jump earns at most this share of a fall-through, and nothing beyond its reach. */
#define SHORT_JUMP_GAIN 0.1
#define FORWARD_REACH 1024.0
#define BACKWARD_REACH 640.0

/* Chains whose bytes differ more than this in how often they run are kept apart. */
#define MOST_DENSITY_RATIO 100

/* These two limits keep the time in proportion to the number of links. */
#define MOST_PIECES_IN_A_CHAIN 512
#define MOST_LINKS_TO_SPLIT 512

/*
 * A merge changes the gain of every pair that the merged chain is in, and rating them all again is
 * slow where thousands of functions call one. After this many links have been rated, only the pairs
 * that got new links are rated at once. By then, the merges that gain the most have been made.
 */
#define MOST_LINKS_TO_RATE_EAGERLY 500000

#define LEAST_GAIN 1e-9

struct place {
	struct chain *chain;
	uint32_t position;
	uint64_t offset;
};

struct chain {
	uint32_t number;
	GArray *pieces;	     /* Of uint32_t. Empty once it has been merged into another. */
	GArray *inner_links; /* Of struct piece_link. */
	GHashTable *pairs;   /* From the number of each chain that it is linked to. */
	uint64_t size;
	double weight;
};

/* A merge cuts one chain into a head and a tail, and orders those and the other chain. */
enum part {
	HEAD,
	TAIL,
	OTHER,
	PART_COUNT
};

static const enum part part_orders[][PART_COUNT] = {
	{HEAD, OTHER, TAIL},
	{OTHER, TAIL, HEAD},
	{TAIL, HEAD, OTHER},
	{TAIL, OTHER, HEAD},
};

struct merge {
	struct chain *cut, *other;
	uint32_t head_length;
	const enum part *order;
	double gain;
};

/* Two chains with links between them. */
struct pair {
	struct chain *first, *second;
	GArray *links; /* Of struct piece_link. */
	struct merge best;
	GSequenceIter *queued; /* NULL if no merge gains anything. */
};

struct layout {
	const struct piece *pieces;
	enum piece_kind kind;
	struct place *places; /* One for each piece. */
	struct chain *chains;
	GSequence *queue; /* Of struct pair, the greatest gain first. */
	uint64_t links_rated;
};

static double score(const struct layout *layout, const struct piece_link *link, double from_start,
		    double to)
{
	double distance = to - (from_start + link->offset);

	if (layout->kind == PIECES_ARE_FUNCTIONS)
		return link->count / sqrt(sqrt(fabs(distance) + 1));
	if (distance == 0 && link->fall_through_gain > 0)
		return link->count * link->fall_through_gain;

	double nearness = 1 - fabs(distance) / (distance < 0 ? BACKWARD_REACH : FORWARD_REACH);
	return link->count * SHORT_JUMP_GAIN * MAX(nearness, 0);
}

static uint32_t piece_at(const struct chain *chain, uint32_t position)
{
	return g_array_index(chain->pieces, uint32_t, position);
}

static enum part part_of(const struct merge *merge, const struct place *place)
{
	return place->chain == merge->other	      ? OTHER
	       : place->position < merge->head_length ? HEAD
						      : TAIL;
}

/* Fills in how far the merge moves each part. */
static void find_shifts(const struct layout *layout, const struct merge *merge,
			double shifts[PART_COUNT])
{
	const struct chain *cut = merge->cut;
	double head_size = merge->head_length < cut->pieces->len
				   ? layout->places[piece_at(cut, merge->head_length)].offset
				   : cut->size;
	const double sizes[] = {head_size, cut->size - head_size, merge->other->size};
	double start = 0;

	for (unsigned i = 0; i < PART_COUNT; i++) {
		shifts[merge->order[i]] = start;
		start += sizes[merge->order[i]];
	}
	shifts[TAIL] -= head_size;
}

/* Links within one part keep their length, and links between two chains had no score. */
static double gain_on_links(const struct layout *layout, const struct merge *merge, GArray *links)
{
	double shifts[PART_COUNT], gain = 0;

	find_shifts(layout, merge, shifts);
	array_for_each(const struct piece_link, link, links) {
		const struct place *from = &layout->places[link->from];
		const struct place *to = &layout->places[link->to];
		enum part from_part = part_of(merge, from), to_part = part_of(merge, to);

		if (from_part == to_part)
			continue;
		gain += score(layout, link, from->offset + shifts[from_part],
			      to->offset + shifts[to_part]);
		if (from->chain == to->chain)
			gain -= score(layout, link, from->offset, to->offset);
	}
	return gain;
}

static bool displaces_entry(const struct layout *layout, const struct merge *merge)
{
	const struct place *entry = &layout->places[0];

	return layout->kind == PIECES_ARE_BLOCKS &&
	       (entry->chain == merge->cut || entry->chain == merge->other) &&
	       part_of(merge, entry) != merge->order[0];
}

static void try_merge(const struct layout *layout, struct pair *pair, struct merge merge)
{
	if (displaces_entry(layout, &merge))
		return;
	merge.gain = gain_on_links(layout, &merge, pair->links);
	if (merge.head_length < merge.cut->pieces->len)
		merge.gain += gain_on_links(layout, &merge, merge.cut->inner_links);
	/* Small functions go first, as they take little of the room near their callers. */
	if (layout->kind == PIECES_ARE_FUNCTIONS)
		merge.gain /= MIN(merge.cut->size, merge.other->size);
	if (merge.gain > pair->best.gain)
		pair->best = merge;
}

static void try_cut(const struct layout *layout, struct pair *pair, struct chain *cut,
		    struct chain *other, uint32_t head_length)
{
	if (head_length == 0 || head_length == cut->pieces->len ||
	    cut->inner_links->len + pair->links->len > MOST_LINKS_TO_SPLIT)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(part_orders); i++)
		try_merge(layout, pair, (struct merge){cut, other, head_length, part_orders[i], 0});
}

/* A chain is cut only where that lets a jump to or from the other chain fall through. */
static void try_cuts(const struct layout *layout, struct pair *pair)
{
	array_for_each(const struct piece_link, link, pair->links) {
		const struct place *from = &layout->places[link->from];
		const struct place *to = &layout->places[link->to];

		if (link->fall_through_gain == 0)
			continue;
		if (to->position == 0)
			try_cut(layout, pair, from->chain, to->chain, from->position + 1);
		if (from->position + 1 == from->chain->pieces->len)
			try_cut(layout, pair, to->chain, from->chain, to->position);
	}
}

static double density(const struct chain *chain)
{
	return chain->weight / chain->size;
}

static bool may_merge(const struct chain *a, const struct chain *b)
{
	return a->pieces->len + b->pieces->len <= MOST_PIECES_IN_A_CHAIN &&
	       MAX(density(a), density(b)) <= MOST_DENSITY_RATIO * MIN(density(a), density(b));
}

static int compare_pairs(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
	const struct pair *a = left, *b = right;

	return compare_numbers(b->best.gain, a->best.gain)
		       ?: compare_numbers(a->first->number, b->first->number)
				  ?: compare_numbers(a->second->number, b->second->number);
}

static void dequeue(struct pair *pair)
{
	if (pair->queued)
		g_sequence_remove(g_steal_pointer(&pair->queued));
}

/* Finds the pair's best merge, and queues the pair if there is one. */
static void rate_pair(struct layout *layout, struct pair *pair)
{
	struct chain *a = pair->first, *b = pair->second;

	layout->links_rated += pair->links->len;
	dequeue(pair);
	pair->best = (struct merge){.gain = LEAST_GAIN};
	if (!may_merge(a, b))
		return;
	try_merge(layout, pair, (struct merge){a, b, a->pieces->len, part_orders[0], 0});
	try_merge(layout, pair, (struct merge){b, a, b->pieces->len, part_orders[0], 0});
	try_cuts(layout, pair);
	if (pair->best.order)
		pair->queued = g_sequence_insert_sorted(layout->queue, pair, compare_pairs, NULL);
}

/* Returns the pair that gets the link, or NULL if the link lies within one chain. */
static struct pair *add_link(struct layout *layout, const struct piece_link *link)
{
	struct chain *a = layout->places[link->from].chain, *b = layout->places[link->to].chain;
	struct pair *pair = g_hash_table_lookup(a->pairs, GUINT_TO_POINTER(b->number));

	if (a != b && !pair) {
		pair = g_new(struct pair, 1);
		*pair = (struct pair){a->number < b->number ? a : b, a->number < b->number ? b : a,
				      .links = array_new(struct piece_link)};
		g_hash_table_insert(a->pairs, GUINT_TO_POINTER(b->number), pair);
		g_hash_table_insert(b->pairs, GUINT_TO_POINTER(a->number), pair);
	}
	g_array_append_vals(pair ? pair->links : a->inner_links, link, 1);
	return pair;
}

/* Ends all pairs of the chain, and appends their links to `links` unless that is NULL. */
static void unpair(struct chain *chain, GArray *links)
{
	g_autoptr(GList) pairs = g_hash_table_get_values(chain->pairs);

	for (GList *item = pairs; item; item = item->next) {
		struct pair *pair = item->data;

		g_hash_table_remove(pair->first->pairs, GUINT_TO_POINTER(pair->second->number));
		g_hash_table_remove(pair->second->pairs, GUINT_TO_POINTER(pair->first->number));
		if (links)
			g_array_append_vals(links, pair->links->data, pair->links->len);
		dequeue(pair);
		g_array_unref(pair->links);
		g_free(pair);
	}
}

/* The pairs are the table's values. */
static void rate_pairs(struct layout *layout, GHashTable *pairs)
{
	GHashTableIter iterator;
	void *pair;

	g_hash_table_iter_init(&iterator, pairs);
	while (g_hash_table_iter_next(&iterator, NULL, &pair))
		rate_pair(layout, pair);
}

static GArray *merged_pieces(const struct merge *merge)
{
	GArray *pieces = array_new(uint32_t);

	for (unsigned i = 0; i < PART_COUNT; i++) {
		enum part part = merge->order[i];
		const struct chain *chain = part == OTHER ? merge->other : merge->cut;
		uint32_t first = part == TAIL ? merge->head_length : 0;
		uint32_t end = part == HEAD ? merge->head_length : chain->pieces->len;

		g_array_append_vals(pieces, &g_array_index(chain->pieces, uint32_t, first),
				    end - first);
	}
	return pieces;
}

static void place_pieces(struct layout *layout, struct chain *chain)
{
	chain->size = 0;
	chain->weight = 0;
	for (uint32_t i = 0; i < chain->pieces->len; i++) {
		const struct piece *piece = &layout->pieces[piece_at(chain, i)];

		layout->places[piece_at(chain, i)] = (struct place){chain, i, chain->size};
		add_to(&chain->size, MAX(piece->size, 1));
		chain->weight += piece->weight;
	}
}

static bool is_eager(const struct layout *layout)
{
	return layout->links_rated < MOST_LINKS_TO_RATE_EAGERLY;
}

/* The chain with more pairs is kept, so that few links have to move. */
static void merge_pair(struct layout *layout, const struct pair *pair)
{
	bool keeps_first =
		g_hash_table_size(pair->first->pairs) >= g_hash_table_size(pair->second->pairs);
	struct chain *kept = keeps_first ? pair->first : pair->second;
	struct chain *emptied = keeps_first ? pair->second : pair->first;
	g_autoptr(GHashTable) changed = g_hash_table_new(NULL, NULL);
	GArray *pieces = merged_pieces(&pair->best);
	g_autoptr(GArray) links = g_steal_pointer(&emptied->inner_links);

	unpair(emptied, links);
	g_array_set_size(emptied->pieces, 0);
	g_array_unref(kept->pieces);
	kept->pieces = pieces;
	place_pieces(layout, kept);
	array_for_each(const struct piece_link, link, links) {
		struct pair *linked = add_link(layout, link);

		if (linked)
			g_hash_table_add(changed, linked);
	}
	rate_pairs(layout, is_eager(layout) ? kept->pairs : changed);
}

static void merge_all(struct layout *layout)
{
	while (!g_sequence_is_empty(layout->queue)) {
		struct pair *pair = g_sequence_get(g_sequence_get_begin_iter(layout->queue));

		/* Its chains may have grown since it was rated. */
		if (!is_eager(layout))
			rate_pair(layout, pair);
		if (pair->queued)
			merge_pair(layout, pair);
	}
}

static bool starts_with_entry(const struct layout *layout, const struct chain *chain)
{
	return layout->kind == PIECES_ARE_BLOCKS && chain->pieces->len > 0 &&
	       piece_at(chain, 0) == 0;
}

static int compare_chains(const void *left, const void *right, void *data)
{
	const struct chain *a = left, *b = right;
	const struct layout *layout = data;

	if (starts_with_entry(layout, a) != starts_with_entry(layout, b))
		return starts_with_entry(layout, a) ? -1 : 1;
	return compare_numbers(density(b), density(a)) ?: compare_numbers(a->number, b->number);
}

static void start_chains(struct layout *layout, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct chain *chain = &layout->chains[i];

		*chain = (struct chain){i, array_new(uint32_t), array_new(struct piece_link),
					.pairs = g_hash_table_new(NULL, NULL)};
		g_array_append_val(chain->pieces, i);
		place_pieces(layout, chain);
	}
}

/* Frees what the chains hold. */
static GArray *join_chains(struct layout *layout, uint32_t count)
{
	GArray *order = array_new(uint32_t);

	for (uint32_t i = 0; i < count; i++)
		unpair(&layout->chains[i], NULL);
	g_qsort_with_data(layout->chains, count, sizeof(struct chain), compare_chains, layout);
	for (struct chain *chain = layout->chains; chain < layout->chains + count; chain++) {
		g_array_append_vals(order, chain->pieces->data, chain->pieces->len);
		g_array_unref(chain->pieces);
		g_clear_pointer(&chain->inner_links, g_array_unref);
		g_hash_table_unref(chain->pairs);
	}
	return order;
}

GArray *pieces_order(GArray *pieces, GArray *links, enum piece_kind kind)
{
	if (pieces->len == 0)
		return array_new(uint32_t);

	g_autofree struct place *places = g_new0(struct place, pieces->len);
	g_autofree struct chain *chains = g_new0(struct chain, pieces->len);
	g_autoptr(GSequence) queue = g_sequence_new(NULL);
	struct layout layout = {(void *)pieces->data, kind, places, chains, queue, 0};

	start_chains(&layout, pieces->len);
	array_for_each(const struct piece_link, link, links) {
		if (link->from != link->to)
			add_link(&layout, link);
	}
	for (uint32_t i = 0; i < pieces->len; i++)
		rate_pairs(&layout, chains[i].pairs);
	merge_all(&layout);
	return join_chains(&layout, pieces->len);
}
