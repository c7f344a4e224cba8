/*
 * Minimum-cost flow by successive shortest paths. Each arc starts with the flow that is best for it
 * alone, which leaves some nodes with a surplus and others with a shortfall. In each round, one
 * search finds the cheapest paths from all surpluses at once, and flow is sent along them all.
 * Costs take few different values, so even a switch with very many cases needs few rounds.
 */
#include "base/circulation.h"

#define NONE UINT32_MAX

/* Wide enough for any sum of counts. */
typedef __int128 amount_t;
#define ENDLESS ((amount_t)1 << 120)

struct claim {
	struct observation observation;
	uint32_t next;
};

/* A move is an edge of the residual graph. Move 2N goes along arc N, and move 2N + 1 against it. */
struct arc {
	amount_t flow;
	/* For each of its two moves: the node where it starts, and that node's next move. */
	uint32_t ends[2], next_move[2];
	uint32_t first_claim;
};

/*
 * The distance from the nearest surplus. Of two paths with the same cost, the one with fewer moves
 * is shorter.
 */
struct distance {
	int64_t cost;
	uint32_t moves;
};

struct node {
	amount_t surplus;
	int64_t potential;
	struct distance distance;
	bool is_settled;
	uint32_t first_move, next_move, arrival;
};

struct waiting {
	struct distance distance;
	uint32_t node;
};

struct circulation {
	struct node *nodes;
	uint32_t node_count;
	GArray *arcs, *claims;
	GArray *heap; /* Of struct waiting. */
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

/*
 * The cost of sending one more unit along the move. `room` is set to the number of units that can
 * be sent at that cost.
 */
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

static bool is_nearer(struct distance a, struct distance b)
{
	return a.cost != b.cost ? a.cost < b.cost : a.moves < b.moves;
}

static void heap_push(GArray *heap, struct waiting added)
{
	guint at = heap->len;
	struct waiting *items = (void *)g_array_append_val(heap, added)->data;

	for (; at > 0 && is_nearer(added.distance, items[(at - 1) / 2].distance); at = (at - 1) / 2)
		items[at] = items[(at - 1) / 2];
	items[at] = added;
}

static struct waiting heap_pop(GArray *heap)
{
	struct waiting *items = (void *)heap->data, first = items[0], last = items[heap->len - 1];
	guint at = 0;

	for (guint child; (child = 2 * at + 1) < heap->len; at = child) {
		child += child + 1 < heap->len &&
			 is_nearer(items[child + 1].distance, items[child].distance);
		if (!is_nearer(items[child].distance, last.distance))
			break;
		items[at] = items[child];
	}
	items[at] = last;
	g_array_set_size(heap, heap->len - 1);
	return first;
}

static struct node *start_of(const struct circulation *circulation, uint32_t move)
{
	return &circulation->nodes[arc_at(circulation, move / 2)->ends[move % 2]];
}

static struct node *end_of(const struct circulation *circulation, uint32_t move)
{
	return start_of(circulation, move ^ 1);
}

static uint32_t sibling_of(const struct circulation *circulation, uint32_t move)
{
	return arc_at(circulation, move / 2)->next_move[move % 2];
}

/*
 * The move's reduced cost, which the nodes' potentials keep from being negative; or -1 if it can
 * take no more flow.
 */
static int64_t reduced_cost(const struct circulation *circulation, uint32_t move)
{
	amount_t room;
	int64_t cost = cost_of(circulation, move, &room) + start_of(circulation, move)->potential -
		       end_of(circulation, move)->potential;

	return room > 0 ? cost : -1;
}

static void reach(struct circulation *circulation, struct node *node, struct distance distance)
{
	if (!is_nearer(distance, node->distance))
		return;
	node->distance = distance;
	heap_push(circulation->heap, (struct waiting){distance, node - circulation->nodes});
}

static void settle(struct circulation *circulation, struct node *node)
{
	node->is_settled = true;
	for (uint32_t move = node->first_move; move != NONE; move = sibling_of(circulation, move)) {
		struct node *end = end_of(circulation, move);
		int64_t cost = end->is_settled ? -1 : reduced_cost(circulation, move);

		if (cost >= 0)
			reach(circulation, end,
			      (struct distance){node->distance.cost + cost,
						node->distance.moves + 1});
	}
}

/*
 * Updates the potentials so that the cheapest path to each shortfall has a reduced cost of 0, and
 * returns whether any shortfall is left. Each can be reached, because the flow that caused it can
 * be sent back.
 */
static bool find_shortfalls(struct circulation *circulation)
{
	struct node *nodes = circulation->nodes, *end = nodes + circulation->node_count;
	uint32_t shortfalls = 0;
	int64_t farthest = 0;

	g_array_set_size(circulation->heap, 0);
	for (struct node *node = nodes; node < end; node++) {
		node->distance = (struct distance){INT64_MAX, 0};
		node->is_settled = false;
		node->next_move = node->first_move;
		shortfalls += node->surplus < 0;
		if (node->surplus > 0)
			reach(circulation, node, (struct distance){0, 0});
	}
	if (shortfalls == 0)
		return false;
	while (shortfalls > 0) {
		struct node *node = &nodes[heap_pop(circulation->heap).node];

		if (node->is_settled)
			continue;
		settle(circulation, node);
		farthest = node->distance.cost;
		shortfalls -= node->surplus < 0;
	}
	for (struct node *node = nodes; node < end; node++)
		node->potential += MIN(node->distance.cost, farthest);
	return true;
}

/*
 * Follows moves with a reduced cost of 0 until it reaches a shortfall, and drops dead ends for the
 * rest of the round. Returns NULL if there are only dead ends.
 */
static struct node *walk_to_shortfall(const struct circulation *circulation, struct node *start)
{
	struct node *node = start;

	while (node->surplus >= 0) {
		uint32_t move = node->next_move;
		struct node *next = move == NONE ? NULL : end_of(circulation, move);

		if (!next && node == start)
			return NULL;
		if (next && next->is_settled && next->distance.moves == node->distance.moves + 1 &&
		    reduced_cost(circulation, move) == 0) {
			next->arrival = move;
			node = next;
			continue;
		}
		if (!next)
			node = start_of(circulation, node->arrival);
		node->next_move = sibling_of(circulation, node->next_move);
	}
	return node;
}

static void move_surplus(const struct circulation *circulation, struct node *start)
{
	for (struct node *end;
	     start->surplus > 0 && (end = walk_to_shortfall(circulation, start));) {
		amount_t amount = MIN(start->surplus, -end->surplus), room;

		for (struct node *at = end; at != start; at = start_of(circulation, at->arrival)) {
			cost_of(circulation, at->arrival, &room);
			amount = MIN(amount, room);
		}
		for (struct node *at = end; at != start; at = start_of(circulation, at->arrival))
			make_move(circulation, at->arrival, amount);
	}
}

static bool meets_all(const struct circulation *circulation)
{
	array_for_each(const struct arc, arc, circulation->arcs) {
		for (const struct claim *claim = claim_at(circulation, arc->first_claim); claim;
		     claim = claim_at(circulation, claim->next)) {
			if (arc->flow < claim->observation.low ||
			    arc->flow > claim->observation.high)
				return false;
		}
	}
	return true;
}

bool circulation_solve(struct circulation *circulation)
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
	while (find_shortfalls(circulation)) {
		for (uint32_t i = 0; i < circulation->node_count; i++)
			move_surplus(circulation, &circulation->nodes[i]);
	}
	return meets_all(circulation);
}
