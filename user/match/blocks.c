/*
 * Pairs the blocks of a function's two builds. Blocks that are unique in their function are paired
 * first. Each pair then helps to pair its neighbours, since among so few candidates a looser
 * likeness is enough. After that come blocks that are merely similar, and last those that only have
 * the same place in the graph.
 */
#include "match/blocks.h"

/* A shorter block without a call may be unique only by chance, so it starts no match. */
#define FEWEST_TELLING_INSTRUCTIONS 3
#define LEAST_SIMILARITY 0.6
/* With more unpaired blocks than this, comparing each with each takes too long. */
#define MOST_COMPARED 500

/* From strict to loose. */
enum likeness {
	SAME_CODE,
	SAME_CONSTANTS,
	SAME_CALLEES,
	SAME_OPERATIONS,
	LIKENESSES
};

enum direction {
	SUCCESSORS,
	PREDECESSORS,
	DIRECTIONS
};

struct node {
	uint64_t keys[LIKENESSES];
	uint8_t condition;
	bool is_telling;
	GArray *neighbours[DIRECTIONS]; /* Of uint64_t, each block once. */
	/* The sorted hashes of its instructions with their constants, made on demand. */
	GArray *shapes;
};

struct matcher {
	const struct function_match *functions;
	const struct cfg *cfgs[AGES];
	struct node *nodes[AGES];
	struct block_match *match;
	GArray *paired; /* Of uint32_t: old blocks, in the order in which they found partners. */
	/* How many of those have been used to pair neighbours, by likeness and by place. */
	unsigned spread_from, placed_from;
	GArray *candidates[AGES];
};

/* A number that identifies the callee in both builds, or 0 if it has no partner. */
static uint64_t callee_key(const struct function_match *functions, enum age age,
			   const struct function *caller, const struct instruction *instruction)
{
	const struct function *callee =
		instruction->target && !function_covers(caller, instruction->target)
			? binary_function_at(functions->binaries[age], instruction->target)
			: NULL;
	const struct function *partner = function_partner(functions, age, callee);

	return partner ? (age == NEW ? callee : partner)->address + 1 : 0;
}

static void describe_block(const struct function_match *functions, enum age age,
			   const struct cfg *cfg, const struct block *block, struct node *node)
{
	uint64_t *keys = node->keys;
	unsigned telling = 0;

	keys[SAME_CODE] = keys[SAME_CONSTANTS] = keys[SAME_OPERATIONS] = 1 + block->is_landing_pad;
	for (uint32_t i = 0; i < block->instruction_count; i++) {
		const struct instruction *instruction =
			cfg_instruction(cfg, block->first_instruction + i);
		struct shape shape =
			instruction_shape(functions->binaries[age], instruction->address);
		uint64_t callee = callee_key(functions, age, cfg->function, instruction);

		if (shape.exact)
			keys[SAME_CODE] = hash_mix(keys[SAME_CODE], shape.exact);
		/* The hashes are added up, so that reordered instructions give the same key. */
		keys[SAME_CONSTANTS] += shape.constants;
		keys[SAME_OPERATIONS] += shape.operation;
		if (callee)
			keys[SAME_CALLEES] = hash_mix(keys[SAME_CALLEES], callee);
		node->condition = shape.condition ?: node->condition;
		telling += shape.constants != 0;
	}
	keys[SAME_CODE] += keys[SAME_CALLEES];
	keys[SAME_CONSTANTS] += keys[SAME_CALLEES];
	node->is_telling = telling >= FEWEST_TELLING_INSTRUCTIONS || keys[SAME_CALLEES];
}

static struct node *describe(const struct function_match *functions, enum age age,
			     const struct cfg *cfg)
{
	struct node *nodes = g_new0(struct node, cfg->blocks->len + 1);

	for (uint32_t i = 0; i < cfg->blocks->len; i++)
		describe_block(functions, age, cfg, cfg_block(cfg, i), &nodes[i]);
	return nodes;
}

static void link_neighbours(struct node *nodes, const struct cfg *cfg)
{
	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		nodes[i].neighbours[SUCCESSORS] = array_new(uint64_t);
		nodes[i].neighbours[PREDECESSORS] = array_new(uint64_t);
	}
	array_for_each(const struct edge, edge, cfg->edges) {
		uint64_t from = edge->from_block, to = edge->to_block;

		if (to == NO_BLOCK)
			continue;
		g_array_append_val(nodes[from].neighbours[SUCCESSORS], to);
		g_array_append_val(nodes[to].neighbours[PREDECESSORS], from);
	}
	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		array_sort_unique(nodes[i].neighbours[SUCCESSORS]);
		array_sort_unique(nodes[i].neighbours[PREDECESSORS]);
	}
}

static void clear_nodes(struct node *nodes, const struct cfg *cfg)
{
	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		g_array_unref(nodes[i].neighbours[SUCCESSORS]);
		g_array_unref(nodes[i].neighbours[PREDECESSORS]);
		g_clear_pointer(&nodes[i].shapes, g_array_unref);
	}
}

static bool is_single(const struct matcher *matcher, enum age age, uint32_t block)
{
	return block != NO_BLOCK && matcher->match->partners[age][block] == NO_PARTNER;
}

static GArray *shapes_of(struct matcher *matcher, enum age age, uint32_t index)
{
	const struct block *block = cfg_block(matcher->cfgs[age], index);

	if (matcher->nodes[age][index].shapes)
		return matcher->nodes[age][index].shapes;

	GArray *shapes = matcher->nodes[age][index].shapes = array_new(uint64_t);
	for (uint32_t i = 0; i < block->instruction_count; i++) {
		uint64_t address =
			cfg_instruction(matcher->cfgs[age], block->first_instruction + i)->address;
		uint64_t shape =
			instruction_shape(matcher->functions->binaries[age], address).constants;

		if (shape)
			g_array_append_val(shapes, shape);
	}
	g_array_sort(shapes, compare_leading_keys);
	return shapes;
}

static unsigned count_common(GArray *olds, GArray *news)
{
	unsigned common = 0;

	for (unsigned i = 0, j = 0; i < olds->len && j < news->len;) {
		int order = compare_numbers(g_array_index(olds, uint64_t, i),
					    g_array_index(news, uint64_t, j));

		common += order == 0;
		i += order <= 0;
		j += order >= 0;
	}
	return common;
}

static double share_kept(struct matcher *matcher, uint32_t old, uint32_t new)
{
	if (matcher->nodes[OLD][old].keys[SAME_CONSTANTS] ==
	    matcher->nodes[NEW][new].keys[SAME_CONSTANTS])
		return 1;

	GArray *olds = shapes_of(matcher, OLD, old);
	return olds->len ? (double)count_common(olds, shapes_of(matcher, NEW, new)) / olds->len : 1;
}

static void pair(uint32_t old, uint32_t new, void *data)
{
	struct matcher *matcher = data;

	matcher->match->partners[OLD][old] = new;
	matcher->match->partners[NEW][new] = old;
	matcher->match->kept[old] = share_kept(matcher, old, new);
	g_array_append_val(matcher->paired, old);
}

static void propose(struct matcher *matcher, enum age age, uint32_t block, uint64_t key)
{
	struct keyed candidate = {key, block};

	if (is_single(matcher, age, block))
		g_array_append_val(matcher->candidates[age], candidate);
}

static void pair_candidates(struct matcher *matcher, enum ties ties)
{
	pair_by_key(matcher->candidates, ties, pair, matcher);
	g_array_set_size(matcher->candidates[OLD], 0);
	g_array_set_size(matcher->candidates[NEW], 0);
}

/*
 * Pairs the neighbours of a paired block. With a likeness of LIKENESSES all blocks look alike, so
 * they are paired only if one is left on each side.
 */
static void pair_neighbours(struct matcher *matcher, uint32_t old, enum direction direction,
			    enum likeness likeness)
{
	const uint32_t blocks[AGES] = {old, matcher->match->partners[OLD][old]};

	for (enum age age = OLD; age < AGES; age++) {
		const struct node *nodes = matcher->nodes[age];

		array_for_each(const uint64_t, block, nodes[blocks[age]].neighbours[direction])
			propose(matcher, age, *block,
				likeness < LIKENESSES ? nodes[*block].keys[likeness] : 1);
	}
	pair_candidates(matcher, TIES_STAY_SINGLE);
}

static void spread(struct matcher *matcher)
{
	while (matcher->spread_from < matcher->paired->len) {
		uint32_t old = g_array_index(matcher->paired, uint32_t, matcher->spread_from++);

		for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
			pair_neighbours(matcher, old, SUCCESSORS, likeness);
			pair_neighbours(matcher, old, PREDECESSORS, likeness);
		}
	}
}

static void pair_anywhere(struct matcher *matcher, enum likeness likeness, enum ties ties)
{
	for (enum age age = OLD; age < AGES; age++) {
		for (uint32_t i = 0; i < matcher->cfgs[age]->blocks->len; i++) {
			const struct node *node = &matcher->nodes[age][i];

			if (node->is_telling || ties == TIES_PAIR_IN_ORDER)
				propose(matcher, age, i, node->keys[likeness]);
		}
	}
	pair_candidates(matcher, ties);
	spread(matcher);
}

static GArray *list_long_singles(struct matcher *matcher, enum age age)
{
	GArray *blocks = array_new(uint32_t);

	for (uint32_t i = 0; i < matcher->cfgs[age]->blocks->len; i++) {
		if (is_single(matcher, age, i) &&
		    shapes_of(matcher, age, i)->len > FEWEST_TELLING_INSTRUCTIONS)
			g_array_append_val(blocks, i);
	}
	return blocks;
}

/*
 * Returns the one of `others` that has the most in common with the block, or NO_BLOCK if none
 * clearly does.
 */
static uint32_t most_similar(struct matcher *matcher, enum age age, uint32_t block, GArray *others)
{
	GArray *own = shapes_of(matcher, age, block);
	uint32_t best = NO_BLOCK;
	double highest = LEAST_SIMILARITY;

	array_for_each(const uint32_t, other, others) {
		GArray *theirs = shapes_of(matcher, !age, *other);
		double similarity = 2.0 * count_common(own, theirs) / (own->len + theirs->len);

		if (similarity >= highest)
			best = similarity > highest ? *other : NO_BLOCK;
		highest = MAX(highest, similarity);
	}
	return best;
}

/* Blocks that were edited are paired if each is the other's best choice. */
static void pair_similar(struct matcher *matcher)
{
	g_autoptr(GArray) olds = list_long_singles(matcher, OLD),
			  news = list_long_singles(matcher, NEW);

	if (MIN(olds->len, news->len) > MOST_COMPARED)
		return;
	array_for_each(const uint32_t, old, olds) {
		uint32_t new = most_similar(matcher, OLD, *old, news);

		if (new != NO_BLOCK && most_similar(matcher, NEW, new, olds) == *old)
			pair(*old, new, matcher);
	}
	spread(matcher);
}

/* Two successors go together if the same condition leads to them. */
static void pair_by_condition(struct matcher *matcher, uint32_t old)
{
	const uint32_t blocks[AGES] = {old, matcher->match->partners[OLD][old]};

	for (enum age age = OLD; age < AGES; age++) {
		const struct cfg *cfg = matcher->cfgs[age];
		const struct block *block = cfg_block(cfg, blocks[age]);
		uint8_t condition = matcher->nodes[age][blocks[age]].condition;

		if (!condition || matcher->nodes[age][blocks[age]].neighbours[SUCCESSORS]->len != 2)
			continue;
		for_each_edge_of(i, block) {
			const struct edge *edge = cfg_edge(cfg, i);
			bool is_met = edge->kind == EDGE_TAKEN &&
				      cfg_instruction_at(cfg, edge->from)->transfer ==
					      TRANSFER_CONDITIONAL;

			propose(matcher, age, edge->to_block, condition ^ !is_met);
		}
	}
	pair_candidates(matcher, TIES_STAY_SINGLE);
}

static void pair_by_place(struct matcher *matcher)
{
	while (matcher->placed_from < matcher->paired->len) {
		uint32_t old = g_array_index(matcher->paired, uint32_t, matcher->placed_from++);

		pair_by_condition(matcher, old);
		pair_neighbours(matcher, old, SUCCESSORS, LIKENESSES);
		pair_neighbours(matcher, old, PREDECESSORS, LIKENESSES);
		spread(matcher);
	}
}

static void pair_changed(struct matcher *matcher)
{
	for (enum age age = OLD; age < AGES; age++)
		link_neighbours(matcher->nodes[age], matcher->cfgs[age]);
	if (share_kept(matcher, 0, 0) == 1)
		pair(0, 0, matcher);
	for (enum likeness likeness = 0; likeness <= SAME_CALLEES; likeness++)
		pair_anywhere(matcher, likeness, TIES_STAY_SINGLE);
	pair_anywhere(matcher, SAME_CODE, TIES_PAIR_IN_ORDER);
	pair_similar(matcher);
	pair_by_place(matcher);
	/*
	 * The first blocks are paired late, since a new check may have been put in front of the old
	 * one.
	 */
	if (is_single(matcher, OLD, 0) && is_single(matcher, NEW, 0))
		pair(0, 0, matcher);
	pair_anywhere(matcher, SAME_CONSTANTS, TIES_PAIR_IN_ORDER);
	pair_by_place(matcher);
	for (enum age age = OLD; age < AGES; age++)
		clear_nodes(matcher->nodes[age], matcher->cfgs[age]);
}

static bool is_unchanged(const struct matcher *matcher)
{
	const struct cfg *old = matcher->cfgs[OLD], *new = matcher->cfgs[NEW];

	if (old->blocks->len != new->blocks->len || old->edges->len != new->edges->len)
		return false;
	for (uint32_t i = 0; i < old->blocks->len; i++) {
		if (matcher->nodes[OLD][i].keys[SAME_CODE] !=
		    matcher->nodes[NEW][i].keys[SAME_CODE])
			return false;
	}
	for (uint32_t i = 0; i < old->edges->len; i++) {
		if (cfg_edge(old, i)->from_block != cfg_edge(new, i)->from_block ||
		    cfg_edge(old, i)->to_block != cfg_edge(new, i)->to_block)
			return false;
	}
	return true;
}

struct block_match *block_match_new(const struct function_match *functions, const struct cfg *old,
				    const struct cfg *new)
{
	g_autofree struct node *old_nodes = describe(functions, OLD, old);
	g_autofree struct node *new_nodes = describe(functions, NEW, new);
	g_autoptr(GArray) paired = array_new(uint32_t);
	g_autoptr(GArray) olds = array_new(struct keyed), news = array_new(struct keyed);
	struct block_match *match = g_new(struct block_match, 1);
	struct matcher matcher = {functions, {old, new}, {old_nodes, new_nodes},
				  match,     paired,	 .candidates = {olds, news}};

	*match = (struct block_match){
		.partners = {partners_new(old->blocks->len), partners_new(new->blocks->len)},
		.kept = g_new0(double, old->blocks->len + 1),
		.is_unchanged = is_unchanged(&matcher),
	};
	for (uint32_t i = 0; match->is_unchanged && i < old->blocks->len; i++)
		pair(i, i, &matcher);
	if (!match->is_unchanged && old->blocks->len && new->blocks->len)
		pair_changed(&matcher);
	return match;
}

void block_match_free(struct block_match *match)
{
	g_free(match->partners[OLD]);
	g_free(match->partners[NEW]);
	g_free(match->kept);
	g_free(match);
}
