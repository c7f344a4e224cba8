/* Compares the solver with trying every flow, on seeded graphs. */
#include "base/circulation.h"
#include "unit.h"

#define NODES 4
#define ARCS 6
#define OBSERVATIONS 9
#define MOST_OBSERVED 2
#define MOST_TRIED 4

struct problem {
	uint32_t from[ARCS], to[ARCS], observed_arcs[OBSERVATIONS];
	struct observation observations[OBSERVATIONS];
};

/* INT64_MAX unless the flow is conserved. */
static int64_t cost_of(const struct problem *problem, const uint64_t *flows)
{
	int64_t surplus[NODES] = {0}, cost = 0;

	for (int arc = 0; arc < ARCS; arc++) {
		surplus[problem->from[arc]] -= flows[arc];
		surplus[problem->to[arc]] += flows[arc];
	}
	for (int node = 0; node < NODES; node++) {
		if (surplus[node])
			return INT64_MAX;
	}
	for (int i = 0; i < OBSERVATIONS; i++) {
		const struct observation *seen = &problem->observations[i];
		uint64_t flow = flows[problem->observed_arcs[i]];

		cost += seen->weight * (saturating_subtract(seen->low, flow) +
					saturating_subtract(flow, seen->high));
	}
	return cost;
}

static int64_t least_cost(const struct problem *problem, uint64_t *flows, int arc)
{
	int64_t least = INT64_MAX;

	if (arc == ARCS)
		return cost_of(problem, flows);
	for (flows[arc] = 0; flows[arc] <= MOST_TRIED; flows[arc]++) {
		int64_t cost = least_cost(problem, flows, arc + 1);

		least = MIN(least, cost);
	}
	return least;
}

TEST(no_flow_is_cheaper)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 300; round++) {
		owned(circulation) graph = circulation_new(NODES);
		struct problem problem;
		uint64_t solved[ARCS], tried[ARCS];

		for (int arc = 0; arc < ARCS; arc++) {
			problem.from[arc] = g_rand_int_range(random, 0, NODES);
			problem.to[arc] = g_rand_int_range(random, 0, NODES);
			circulation_add_arc(graph, problem.from[arc], problem.to[arc]);
		}
		for (int i = 0; i < OBSERVATIONS; i++) {
			uint64_t low = g_rand_int_range(random, 0, MOST_OBSERVED + 1);
			const uint64_t highs[] = {low, low + 1, UNBOUNDED};

			problem.observed_arcs[i] = g_rand_int_range(random, 0, ARCS);
			problem.observations[i] = (struct observation){
				low, highs[i % 3], g_rand_int_range(random, 0, 10)};
			circulation_observe(graph, problem.observed_arcs[i],
					    problem.observations[i]);
		}

		bool meets_all = circulation_solve(graph);
		for (int arc = 0; arc < ARCS; arc++)
			solved[arc] = circulation_flow(graph, arc);
		assert_true(cost_of(&problem, solved) <= least_cost(&problem, tried, 0));
		for (int i = 0; i < OBSERVATIONS; i++)
			problem.observations[i].weight = 1;
		assert_true(meets_all == (cost_of(&problem, solved) == 0));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(no_flow_is_cheaper)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
