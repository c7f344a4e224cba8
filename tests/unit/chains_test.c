/* Ordering blocks and functions. */
#include "formats/layout/chains.h"
#include "unit.h"

#define PIECE_SIZE 16
#define MANY_PIECES 1500
#define MANY_LINKS 300000

struct jump {
	uint32_t from, to;
	double count;
};

/* All pieces have one size, and each runs as often as the jumps to and from it say. */
static GArray *order_of(uint32_t count, const struct jump *jumps, size_t jump_count,
			enum piece_kind kind)
{
	g_autoptr(GArray) pieces = g_array_set_size(array_new(struct piece), count);
	g_autoptr(GArray) links = array_new(struct piece_link);

	array_for_each(struct piece, piece, pieces)
		piece->size = PIECE_SIZE;
	for (const struct jump *jump = jumps; jump < jumps + jump_count; jump++) {
		const struct piece_link link = {jump->from, jump->to, PIECE_SIZE, jump->count,
						kind == PIECES_ARE_BLOCKS};

		g_array_append_val(links, link);
		g_array_index(pieces, struct piece, jump->from).weight += jump->count;
		g_array_index(pieces, struct piece, jump->to).weight += jump->count;
	}
	return pieces_order(pieces, links, kind);
}

#define assert_order(jumps, kind, ...)                                                             \
	do {                                                                                       \
		const uint32_t expected[] = {__VA_ARGS__};                                         \
		g_autoptr(GArray) order =                                                          \
			order_of(G_N_ELEMENTS(expected), jumps, G_N_ELEMENTS(jumps), kind);        \
		assert_memory_equal(order->data, expected, sizeof(expected));                      \
	} while (0)

static void the_usual_way_falls_through(G_GNUC_UNUSED void **state)
{
	const struct jump diamond[] = {{0, 1, 10}, {0, 2, 90}, {1, 3, 10}, {2, 3, 90}};

	assert_order(diamond, PIECES_ARE_BLOCKS, 0, 2, 3, 1);
}

/* The heaviest jump is 0 to 2, but the two through block 1 save more together. */
static void a_chain_is_cut_to_let_a_block_in(G_GNUC_UNUSED void **state)
{
	const struct jump triangle[] = {{0, 2, 60}, {0, 1, 40}, {1, 2, 40}};

	assert_order(triangle, PIECES_ARE_BLOCKS, 0, 1, 2);
}

static void callers_stay_by_their_callees_and_the_hottest_come_first(G_GNUC_UNUSED void **state)
{
	const struct jump calls[] = {{0, 2, 10}, {3, 1, 500}};

	assert_order(calls, PIECES_ARE_FUNCTIONS, 3, 1, 0, 2, 4);
}

/* With this many links, no pair is rated again until it comes up or gets new links. */
static void a_huge_graph_is_ordered_like_a_small_one(G_GNUC_UNUSED void **state)
{
	const struct jump fork[] = {{0, 4, 50}, {4, 2, 90}, {2, 1, 70}, {2, 3, 60}, {1, 5, 80}};
	const uint32_t expected[] = {0, 4, 2, 1, 5, 3};
	g_autofree struct jump *jumps = g_new(struct jump, MANY_LINKS);

	for (size_t i = 0; i < MANY_LINKS; i++)
		jumps[i] = fork[i % G_N_ELEMENTS(fork)];

	g_autoptr(GArray) order =
		order_of(G_N_ELEMENTS(expected), jumps, MANY_LINKS, PIECES_ARE_BLOCKS);
	assert_memory_equal(order->data, expected, sizeof(expected));
}

static void every_piece_is_placed_once(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (uint32_t count = 1; count < MANY_PIECES; count += count / 2 + 1) {
		enum piece_kind kind = count % 2 ? PIECES_ARE_BLOCKS : PIECES_ARE_FUNCTIONS;
		g_autofree struct jump *jumps = g_new(struct jump, 2 * count);

		for (uint32_t i = 0; i < 2 * count; i++)
			jumps[i] = (struct jump){i / 2, g_rand_int_range(random, 0, count),
						 g_rand_int_range(random, 0, 1000)};

		g_autoptr(GArray) order = order_of(count, jumps, 2 * count, kind);
		g_autofree bool *is_placed = g_new0(bool, count);

		assert_int_equal(order->len, count);
		assert_true(kind == PIECES_ARE_FUNCTIONS || g_array_index(order, uint32_t, 0) == 0);
		array_for_each(const uint32_t, piece, order) {
			assert_false(is_placed[*piece]);
			is_placed[*piece] = true;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_usual_way_falls_through),
		cmocka_unit_test(a_chain_is_cut_to_let_a_block_in),
		cmocka_unit_test(callers_stay_by_their_callees_and_the_hottest_come_first),
		cmocka_unit_test(a_huge_graph_is_ordered_like_a_small_one),
		cmocka_unit_test(every_piece_is_placed_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
