#include "estimate/sampled.h"

#include <math.h>

/* Nine tenths of a normal distribution lie within this many standard deviations. */
#define DEVIATIONS 1.645
#define WIDEST_USEFUL_RATIO 10

static struct sampled sampled_of(struct pace pace, uint64_t weight, uint64_t records,
				 uint64_t samples)
{
	double count = weight * pace.scale;

	return (struct sampled){weight, records, count, count * pace.doubt,
				count * count / MAX(samples ?: sqrt(records), 1)};
}

struct sampled sampled_of_branch(const struct paces *paces, const struct sampled_branch *branch)
{
	return sampled_of(paces_at(paces, branch->from), branch->weight, branch->records,
			  branch->samples);
}

struct sampled sampled_of_run(const struct paces *paces, const struct sampled_run *run)
{
	return sampled_of(paces_at(paces, run->last), run->weight, run->records, run->samples);
}

void sampled_add(struct sampled *sum, const struct sampled *part)
{
	sum->weight = saturating_add(sum->weight, part->weight);
	sum->records = saturating_add(sum->records, part->records);
	sum->count += part->count;
	sum->doubt += part->doubt;
	sum->variance += part->variance;
}

static struct range range_around(const struct sampled *sum, double doubt)
{
	double count = MAX(sum->count, G_MINFLOAT);
	double factor = exp(DEVIATIONS * hypot(doubt, sqrt(sum->variance)) / count);

	return (struct range){sum->count / factor, sum->count * factor};
}

struct range sampled_range(const struct sampled *sum)
{
	return range_around(sum, sum->doubt);
}

struct range sampled_noise(const struct sampled *sum)
{
	return range_around(sum, 0);
}

bool range_is_useful(struct range range)
{
	return range.high <= WIDEST_USEFUL_RATIO * range.low;
}
