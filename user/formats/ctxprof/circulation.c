/*
 * Minimum-cost flow by successive shortest paths. Each arc starts at the flow that is best for it
 * alone, and surpluses then move to the nearest shortfall. A search ends there, so it stays local.
 */
#include "formats/ctxprof/circulation.h"

#define NONE UINT32_MAX

/* Wide enough for any sum of counts. */
typedef __int128 amount_t;
#define ENDLESS ((amount_t)1 << 120)

struct claim {
	struct observation observation;
	uint32_t next;
};

/* A move is twice an arc's number to go along it, and one more to go against it. */
struct arc {
	amount_t flow;
	uint32_t ends[2], next_move[2]; /* Where each move starts, and that node's next. */
	uint32_t first_claim;
};

struct node {
	amount_t surplus;
	int64_t potential, distance;
	uint64_t search; /* The last that reached it. */
	uint32_t first_move, arrival;
};

struct waiting {
	int64_t distance;
	uint32_t node;
};

struct circulation {
	struct node *nodes;
	uint32_t node_count;
	uint64_t search;
	GArray *arcs, *claims;
	GArray *heap;	 /* Of struct waiting. */
	GArray *settled; /* Of uint32_t. */
};

struct circulation *circulation_new(uint32_t node_count)
{
	struct circulation *circulation = g_new(struct circulation, 1);

	*circulation = (struct circulation){
		.nodes = g_new(struct node, node_count),
		.node_count = node_count,
		.arcs = array_new(struct arc),
		.claims = array_new(struct claim),
		.heap = array_new(struct waiting),
		.settled = array_new(uint32_t),
	};
	for (uint32_t i = 0; i < node_count; i++)
		circulation->nodes[i] = (struct node){.first_move = NONE};
	return circulation;
}

void circulation_free(struct circulation *circulation)
{
	g_free(circulation->nodes);
	g_array_unref(circulation->arcs);
	g_array_unref(circulation->claims);
	g_array_unref(circulation->heap);
	g_array_unref(circulation->settled);
	g_free(circulation);
}

static struct arc *arc_at(const struct circulation *circulation, uint32_t number)
{
	return &g_array_index(circulation->arcs, struct arc, number);
}

static struct claim *claim_at(const struct circulation *circulation, uint32_t index)
{
	return index == NONE ? NULL : &g_array_index(circulation->claims, struct claim, index);
}

uint32_t circulation_add_arc(struct circulation *circulation, uint32_t from, uint32_t to)
{
	uint32_t number = circulation->arcs->len;
	struct arc arc = {.ends = {from, to}, .first_claim = NONE};

	for (int side = 0; side < 2; side++) {
		arc.next_move[side] = circulation->nodes[arc.ends[side]].first_move;
		circulation->nodes[arc.ends[side]].first_move = 2 * number + side;
	}
	g_array_append_val(circulation->arcs, arc);
	return number;
}

void circulation_observe(struct circulation *circulation, uint32_t arc,
			 struct observation observation)
{
	uint32_t *first = &arc_at(circulation, arc)->first_claim;

	for (struct claim *claim = claim_at(circulation, *first); claim;
	     claim = claim_at(circulation, claim->next)) {
		if (claim->observation.low == observation.low &&
		    claim->observation.high == observation.high) {
			claim->observation.weight += observation.weight;
			return;
		}
	}
	g_array_append_vals(circulation->claims, &(struct claim){observation, *first}, 1);
	*first = circulation->claims->len - 1;
}

void circulation_forget(struct circulation *circulation, uint32_t arc)
{
	arc_at(circulation, arc)->first_claim = NONE;
}

uint64_t circulation_flow(const struct circulation *circulation, uint32_t arc)
{
	return MIN(arc_at(circulation, arc)->flow, UINT64_MAX);
}

/* What each unit of the move costs. `room` is for how many units that holds. */
static int64_t cost_of(const struct circulation *circulation, uint32_t move, amount_t *room)
{
	const struct arc *arc = arc_at(circulation, move / 2);
	int sign = move % 2 ? -1 : 1;
	int64_t cost = 0;

	*room = sign > 0 ? ENDLESS : arc->flow;
	for (const struct claim *claim = claim_at(circulation, arc->first_claim); claim;
	     claim = claim_at(circulation, claim->next)) {
		const struct observation *seen = &claim->observation;
		amount_t high = seen->high == UNBOUNDED ? ENDLESS : seen->high;
		amount_t to_near = sign > 0 ? seen->low - arc->flow : arc->flow - high;
		amount_t to_far = sign > 0 ? high - arc->flow : arc->flow - seen->low;

		cost += to_near > 0 ? -seen->weight : to_far > 0 ? 0 : seen->weight;
		if (to_far > 0)
			*room = MIN(*room, to_near > 0 ? to_near : to_far);
	}
	return cost;
}

static void make_move(const struct circulation *circulation, uint32_t move, amount_t amount)
{
	struct arc *arc = arc_at(circulation, move / 2);

	arc->flow += move % 2 ? -amount : amount;
	circulation->nodes[arc->ends[move % 2]].surplus -= amount;
	circulation->nodes[arc->ends[!(move % 2)]].surplus += amount;
}

static void heap_push(GArray *heap, struct waiting added)
{
	guint at = heap->len;
	struct waiting *items = (void *)g_array_append_val(heap, added)->data;

	for (; at > 0 && items[(at - 1) / 2].distance > added.distance; at = (at - 1) / 2)
		items[at] = items[(at - 1) / 2];
	items[at] = added;
}

static struct waiting heap_pop(GArray *heap)
{
	struct waiting *items = (void *)heap->data, first = items[0], last = items[heap->len - 1];
	guint at = 0;

	for (guint child; (child = 2 * at + 1) < heap->len; at = child) {
		child += child + 1 < heap->len && items[child + 1].distance < items[child].distance;
		if (items[child].distance >= last.distance)
			break;
		items[at] = items[child];
	}
	items[at] = last;
	g_array_set_size(heap, heap->len - 1);
	return first;
}

static void reach(struct circulation *circulation, uint32_t index, int64_t distance, uint32_t move)
{
	struct node *node = &circulation->nodes[index];

	if (node->search == circulation->search && node->distance <= distance)
		return;
	node->search = circulation->search;
	node->distance = distance;
	node->arrival = move;
	heap_push(circulation->heap, (struct waiting){distance, index});
}

/* There always is one, since the flow that brought a surplus can be taken back. */
static struct node *find_shortfall(struct circulation *circulation, uint32_t start)
{
	circulation->search++;
	g_array_set_size(circulation->heap, 0);
	g_array_set_size(circulation->settled, 0);
	reach(circulation, start, 0, NONE);
	for (;;) {
		struct waiting next = heap_pop(circulation->heap);
		struct node *node = &circulation->nodes[next.node];

		if (node->distance < next.distance)
			continue;
		if (node->surplus < 0)
			return node;
		g_array_append_val(circulation->settled, next.node);
		for (uint32_t move = node->first_move; move != NONE;) {
			const struct arc *arc = arc_at(circulation, move / 2);
			uint32_t to = arc->ends[!(move % 2)];
			amount_t room;
			int64_t cost = cost_of(circulation, move, &room) + node->potential -
				       circulation->nodes[to].potential;

			if (room > 0)
				reach(circulation, to, node->distance + cost, move);
			move = arc->next_move[move % 2];
		}
	}
}

static uint32_t move_before(const struct circulation *circulation, uint32_t move)
{
	return circulation->nodes[arc_at(circulation, move / 2)->ends[move % 2]].arrival;
}

static void move_surplus(struct circulation *circulation, uint32_t start)
{
	const struct node *end = find_shortfall(circulation, start);
	amount_t amount = MIN(circulation->nodes[start].surplus, -end->surplus), room;

	/* This keeps all costs, as the next search sees them, from being negative. */
	array_for_each(const uint32_t, index, circulation->settled)
		circulation->nodes[*index].potential +=
			circulation->nodes[*index].distance - end->distance;
	for (uint32_t move = end->arrival; move != NONE; move = move_before(circulation, move)) {
		cost_of(circulation, move, &room);
		amount = MIN(amount, room);
	}
	for (uint32_t move = end->arrival; move != NONE; move = move_before(circulation, move))
		make_move(circulation, move, amount);
}

void circulation_solve(struct circulation *circulation)
{
	amount_t room;

	for (uint32_t i = 0; i < circulation->node_count; i++)
		circulation->nodes[i] =
			(struct node){.first_move = circulation->nodes[i].first_move};
	for (uint32_t arc = 0; arc < circulation->arcs->len; arc++) {
		arc_at(circulation, arc)->flow = 0;
		while (cost_of(circulation, 2 * arc, &room) < 0)
			make_move(circulation, 2 * arc, room);
	}
	for (uint32_t i = 0; i < circulation->node_count; i++) {
		while (circulation->nodes[i].surplus > 0)
			move_surplus(circulation, i);
	}
}
