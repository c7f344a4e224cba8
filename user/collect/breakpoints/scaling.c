#include "collect/breakpoints/scaling.h"

#include <math.h>

/*
 * Trials are frequent until their mean has this relative error. Their number is kept within the two
 * limits below.
 */
#define ENOUGH_ERROR 0.08
#define FEWEST_TRIALS 20
#define MOST_FREQUENT_TRIALS 200

/*
 * The program's own counters give the instruction rate for free, so after this many readings few
 * trials are needed.
 */
#define ENOUGH_READINGS 30

/* The instruction rate that is assumed at first, and its limits. They only serve to plan trials. */
#define FIRST_SCALE 3
#define LOWEST_SCALE 2
#define HIGHEST_SCALE 20

struct scaling {
	GHashTable *programs; /* Of struct callees, by executable. */
	struct scatter scatter;
	unsigned trials;
	uint64_t counters, readings;
	uint64_t hits, cost_ns; /* In the open window. */
};

struct scaling *scaling_new(void)
{
	struct scaling *scaling = g_new0(struct scaling, 1);

	scaling->programs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)callees_free);
	return scaling;
}

void scaling_free(struct scaling *scaling)
{
	g_hash_table_unref(scaling->programs);
	g_free(scaling);
}

struct callees *scaling_callees(struct scaling *scaling, const struct image *executable)
{
	struct callees *callees = g_hash_table_lookup(scaling->programs, executable);

	if (!callees)
		g_hash_table_insert(scaling->programs, (void *)executable, callees = callees_new());
	return callees;
}

double scaling_estimate(const struct scaling *scaling)
{
	const struct scatter *sums = &scaling->scatter;

	if (scaling->trials < FEWEST_TRIALS || sums->predicted <= 0)
		return FIRST_SCALE;
	return CLAMP(sums->found / sums->predicted, LOWEST_SCALE, HIGHEST_SCALE);
}

static bool trials_agree(const struct scatter *sums)
{
	if (sums->found <= 0)
		return false;

	double ratio = sums->found / sums->predicted;
	double squares = sums->found_squared - 2 * ratio * sums->products +
			 ratio * ratio * sums->predicted_squared;

	return squares <= pow(ENOUGH_ERROR * sums->found, 2);
}

bool scaling_is_uncertain(const struct scaling *scaling)
{
	if (scaling->readings >= MAX(ENOUGH_READINGS, FEWEST_READINGS_EACH * scaling->counters))
		return false;
	return scaling->trials < FEWEST_TRIALS ||
	       (scaling->trials < MOST_FREQUENT_TRIALS && !trials_agree(&scaling->scatter));
}

void scaling_see_reading(struct scaling *scaling, const struct counter_reading *reading)
{
	scaling->counters += reading->counters;
	scaling->readings += reading->readings;
}

void scaling_add_cost(struct scaling *scaling, unsigned hits, uint64_t cost_ns)
{
	scaling->trials++;
	scaling->hits += hits;
	scaling->cost_ns += cost_ns;
}

uint64_t scaling_cost_ns(const struct scaling *scaling)
{
	return scaling->cost_ns;
}

void scaling_settle(struct scaling *scaling, double cost_share, struct window *window)
{
	GHashTableIter programs;
	void *callees;

	g_hash_table_iter_init(&programs, scaling->programs);
	while (g_hash_table_iter_next(&programs, NULL, &callees)) {
		if (!callees_settle(callees, cost_share, window, &scaling->scatter))
			g_hash_table_iter_remove(&programs);
	}
}

void scaling_take_costs(struct scaling *scaling, uint64_t *totals)
{
	totals[TOTAL_BREAKPOINT_HITS] += scaling->hits;
	totals[TOTAL_BREAKPOINT_COST_NS] += scaling->cost_ns;
	scaling->hits = scaling->cost_ns = 0;
}

void scaling_peek_costs(const struct scaling *scaling, uint64_t *totals)
{
	struct scaling copy = *scaling;

	scaling_take_costs(&copy, totals);
}
