#include "collect/breakpoints/scaling.h"

/* With fewer of either, a scale can be several times off. */
#define FEWEST_RECORDS 20
#define FEWEST_TRIALS 5

/* The standard error, as a share. Trials disagree in a program whose calls all come in fits. */
#define MOST_ERROR 0.15

#define YOUNG_TRIALS 80

/* Instructions in a nanosecond, in effect. */
#define FIRST_SCALE 3
#define LOWEST_SCALE 0.5
#define HIGHEST_SCALE 20

struct scaling {
	GHashTable *programs; /* Of struct callees, by executable. */
	struct evidence untaken;
	double estimate;
	unsigned trials;
	uint64_t hits, cost_ns; /* In the open window. */
};

struct scaling *scaling_new(void)
{
	struct scaling *scaling = g_new0(struct scaling, 1);

	scaling->programs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)callees_free);
	scaling->estimate = FIRST_SCALE;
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
	return scaling->estimate;
}

bool scaling_is_young(const struct scaling *scaling)
{
	return scaling->trials < YOUNG_TRIALS;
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

static double relative_variance(const struct scatter *sums)
{
	double ratio = sums->found / sums->predicted;
	double squares = sums->found_squared - 2 * ratio * sums->products +
			 ratio * ratio * sums->predicted_squared;

	return squares / (sums->found * sums->found);
}

/* 1 or more is enough for a scale. Each part grows in step with the length of a capture. */
static double credence_of(const struct evidence *evidence)
{
	if (evidence->trials == 0 || evidence->weight <= 0)
		return 0;

	double amount = MIN((double)evidence->records / FEWEST_RECORDS,
			    (double)evidence->trials / FEWEST_TRIALS);
	double variance = relative_variance(&evidence->scatter);

	return variance > 0 ? MIN(amount, MOST_ERROR * MOST_ERROR / variance) : amount;
}

void scaling_settle(struct scaling *scaling, double cost_share)
{
	const struct evidence *evidence = &scaling->untaken;
	GHashTableIter programs;
	void *callees;

	g_hash_table_iter_init(&programs, scaling->programs);
	while (g_hash_table_iter_next(&programs, NULL, &callees)) {
		if (!callees_settle(callees, cost_share, &scaling->untaken))
			g_hash_table_iter_remove(&programs);
	}
	if (credence_of(evidence) >= 1)
		scaling->estimate =
			CLAMP(evidence->entries / evidence->weight, LOWEST_SCALE, HIGHEST_SCALE);
}

/*
 * The two totals give the scale by their ratio, and the evidence by their size. So a capture that
 * is too short has no scale, while a merge of many such has one.
 */
void scaling_take(struct scaling *scaling, bool can_wait, uint64_t *totals)
{
	const struct evidence *evidence = &scaling->untaken;
	double credence = credence_of(evidence);

	totals[TOTAL_BREAKPOINT_HITS] += scaling->hits;
	totals[TOTAL_BREAKPOINT_COST_NS] += scaling->cost_ns;
	scaling->hits = scaling->cost_ns = 0;
	if (credence == 0 || (credence < 1 && can_wait))
		return;

	double entries = credence * FEWEST_SCALE_ENTRIES;
	totals[TOTAL_SCALE_ENTRIES] += entries;
	totals[TOTAL_SCALE_WEIGHT] += entries * evidence->weight / evidence->entries + 0.5;
	scaling->untaken = (struct evidence){0};
}
