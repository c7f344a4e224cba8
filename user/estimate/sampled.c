#include "estimate/sampled.h"

#include <math.h>

/* Nine tenths of a normal distribution lie within this many standard deviations. */
#define DEVIATIONS 1.645

/* Samples differ in how often they show an event, which adds to the variance of their sum. */
#define UNEVENNESS 1.5

/* Among few samples, one may have shown most of the events, and the variance is then too low. */
#define SKEW 6
#define MOST_SKEWED 0.25

#define WIDEST_USEFUL_RATIO 6

static struct sampled sampled_of(struct row_rate row, uint64_t weight, uint64_t records)
{
	double count = weight * row.rate.scale;

	return (struct sampled){weight, records, count, count * row.rate.uncertainty,
				UNEVENNESS * count * count / row.samples};
}

struct sampled sampled_of_branch(const struct rates *rates, const struct sampled_branch *branch)
{
	return sampled_of(rates_of_branch(rates, branch), branch->weight, branch->records);
}

struct sampled sampled_of_run(const struct rates *rates, const struct sampled_run *run)
{
	return sampled_of(rates_of_run(rates, run), run->weight, run->records);
}

void sampled_add(struct sampled *sum, const struct sampled *part)
{
	sum->weight = saturating_add(sum->weight, part->weight);
	sum->records = saturating_add(sum->records, part->records);
	sum->count += part->count;
	sum->uncertainty += part->uncertainty;
	sum->variance += part->variance;
}

struct sampled sampled_at(const struct rates *rates, const struct sampled *runs, location_t at)
{
	if (runs->count <= 0)
		return *runs;

	const struct rate rate = rates_at(rates, at);
	double count = runs->weight * rate.scale;

	return (struct sampled){runs->weight, runs->records, count, count * rate.uncertainty,
				runs->variance * pow(count / runs->count, 2)};
}

static struct range range_around(const struct sampled *sum, double uncertainty)
{
	double count = MAX(sum->count, G_MINFLOAT);
	double chance = sum->variance / count / count;
	double factor = exp(DEVIATIONS * sqrt(pow(uncertainty / count, 2) +
					      chance * (1 + SKEW * MIN(chance, MOST_SKEWED))));

	return (struct range){sum->count / factor, sum->count * factor};
}

struct range sampled_range(const struct sampled *sum)
{
	return range_around(sum, sum->uncertainty);
}

struct range sampled_noise(const struct sampled *sum)
{
	return range_around(sum, 0);
}

bool range_is_useful(struct range range)
{
	return range.high <= WIDEST_USEFUL_RATIO * range.low;
}
