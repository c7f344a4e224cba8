#include "estimate/pace.h"

#include <math.h>

#include "estimate/gauges.h"

/* Programs run from a thousandth of an instruction in a nanosecond to twenty. */
#define UNMEASURED_DOUBT 2

struct paces {
	struct paths *paths;
	struct correction *corrections; /* For each point. */
	struct pace common;		/* Of code about which nothing else is known. */
	struct pace overall;
	bool are_measured;
};

/* Many rare callers make a callee that is not rare, and their errors cancel. */
static struct pace pace_of(const struct paces *paces, uint32_t point, uint32_t destination)
{
	const struct correction *correction = &paces->corrections[point];
	double rarity = MIN(correction->rarity, rarity_of(paces->paths, destination));

	return (struct pace){paces->common.scale * correction->factor,
			     hypot(correction->doubt + rarity,
				   (1 - correction->anchored) * paces->common.doubt)};
}

/* The mean over all that ran, by its weight. */
static struct pace mean_pace(const struct paces *paces)
{
	double weight = 0, count = 0, doubt = 0;

	for (uint32_t i = 0; i < paces->paths->points->len; i++) {
		double part = paths_point(paces->paths, i)->weight;
		const struct pace pace = pace_of(paces, i, i);

		weight += part;
		count += part * pace.scale;
		doubt += part * pace.scale * pace.doubt;
	}
	return weight > 0 ? (struct pace){count / weight, doubt / count} : paces->common;
}

struct paces *paces_new(const struct profile *profile)
{
	struct paces *paces = g_new(struct paces, 1);
	struct paths *paths = paths_new(profile);
	owned(balance) balance = balance_new(paths);
	g_autoptr(GArray) gauges = gauges_read(profile, paths, balance);
	struct gauge common;
	bool has_common = gauges_combine(gauges, &common);

	*paces = (struct paces){
		.paths = paths,
		.corrections = g_new(struct correction, paths->points->len),
		.common = has_common ? (struct pace){common.scale, common.noise}
				     : (struct pace){1, UNMEASURED_DOUBT},
	};

	g_autoptr(GArray) anchors = gauges_anchor(gauges, paces->common.scale, profile, paths);

	paces->are_measured = has_common || anchors->len > 0;
	balance_anchor(balance, anchors);
	for (uint32_t i = 0; i < paths->points->len; i++)
		paces->corrections[i] = balance_at(balance, i);
	paces->overall = mean_pace(paces);
	return paces;
}

void paces_free(struct paces *paces)
{
	paths_free(paces->paths);
	g_free(paces->corrections);
	g_free(paces);
}

struct pace paces_at(const struct paces *paces, location_t location)
{
	uint32_t point = paths_find(paces->paths, location);

	return point == NO_POINT ? paces->overall : pace_of(paces, point, point);
}

struct sighting paces_of_run(const struct paces *paces, const struct sampled_run *run)
{
	return (struct sighting){paces_at(paces, run->last),
				 paths_samples_behind(paces->paths, run->records, run->samples)};
}

struct sighting paces_of_branch(const struct paces *paces, const struct sampled_branch *branch)
{
	uint32_t from = paths_find(paces->paths, branch->from);
	uint32_t to = paths_find(paces->paths, branch->to);
	double samples = paths_samples_behind(paces->paths, branch->records, branch->samples);

	if (from == NO_POINT || to == NO_POINT)
		return (struct sighting){paces_at(paces, branch->from), samples};

	const struct point *target = paths_point(paces->paths, to);

	return (struct sighting){pace_of(paces, from, to),
				 samples / MAX(target->arriving_samples / target->samples, 1)};
}

struct pace paces_overall(const struct paces *paces)
{
	return paces->overall;
}

bool paces_are_measured(const struct paces *paces)
{
	return paces->are_measured;
}
