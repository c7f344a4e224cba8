#include "estimate/pace.h"

#include <math.h>

#include "estimate/gauges.h"

/* Programs run from a thousandth of an instruction in a nanosecond to twenty. */
#define UNMEASURED_DOUBT 2

/* Of the time. A smaller program, such as a health check, leaves the others' pace alone. */
#define LEAST_PROGRAM_SHARE 0.02

struct paces {
	struct paths *paths;
	struct correction *corrections; /* For each point. */
	/* The pace of code that nothing measured, by module number. At 0 is that of all modules. */
	double *scales, *doubts;
	struct pace overall;
	bool are_measured;
};

/*
 * The pace of a branch from `point` to `destination`. Many rare callers make a callee that is not
 * rare, and their errors cancel.
 */
static struct pace pace_of(const struct paces *paces, uint32_t point, uint32_t destination)
{
	const struct correction *correction = &paces->corrections[point];
	double rarity = MIN(correction->rarity, rarity_of(paces->paths, destination));

	uint32_t module = location_module(paths_point(paces->paths, point)->at);

	return (struct pace){paces->scales[module] * correction->factor,
			     hypot(correction->doubt + rarity,
				   (1 - correction->anchored) * paces->doubts[module])};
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
	return weight > 0 ? (struct pace){count / weight, doubt / count}
			  : (struct pace){paces->scales[0], paces->doubts[0]};
}

static uint64_t samples_in(const struct profile *profile, const struct module *module)
{
	location_t start = location_make(module->number, 0);
	size_t count;
	const struct sampled_time *times =
		table_range(&profile->sampled_times, start, start + MAX_ADDRESS, &count);
	uint64_t samples = 0;

	for (size_t i = 0; i < count; i++)
		add_to(&samples, times[i].samples);
	return samples;
}

/* The builds of one program, which have one file name and are taken to run alike. */
struct program {
	double samples;		   /* In its executable. */
	double cpu_ns, sampled_ns; /* Of the captures that had it. */
};

/* Of struct program, by name. */
static GHashTable *list_programs(const struct profile *profile)
{
	GHashTable *programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	pointers_for_each(const struct module, module, profile->modules) {
		if (!module->is_main)
			continue;

		g_autofree char *name = g_path_get_basename(module->path);
		struct program *program = g_hash_table_lookup(programs, name);

		if (!program)
			g_hash_table_insert(programs, g_steal_pointer(&name),
					    program = g_new0(struct program, 1));
		program->samples += samples_in(profile, module);
		program->cpu_ns += module->cpu_ns;
		program->sampled_ns += module->sampled_ns;
	}
	return programs;
}

/*
 * A program that does its work in libraries has few samples of its own. It still shows in a merge,
 * where no one program was in all the captures.
 */
static bool has_several_programs(const struct profile *profile, const struct paths *paths)
{
	g_autoptr(GHashTable) programs = list_programs(profile);
	double all_ns = profile->totals[TOTAL_CPU_NS];
	unsigned busy = 0, lasting = 0, everywhere = 0;
	GHashTableIter each;
	void *value;

	g_hash_table_iter_init(&each, programs);
	while (g_hash_table_iter_next(&each, NULL, &value)) {
		const struct program *program = value;

		busy += program->samples > LEAST_PROGRAM_SHARE * paths->samples;
		lasting += program->sampled_ns > LEAST_PROGRAM_SHARE * all_ns;
		everywhere += program->cpu_ns >= (1 - LEAST_PROGRAM_SHARE) * all_ns;
	}
	return busy > 1 || (lasting > 1 && !everywhere);
}

/* One program's pace says little of another's, so among several each module needs its gauges. */
static void find_scales(struct paces *paces, GArray *gauges, const struct profile *profile,
			const struct balance *balance)
{
	bool are_apart = has_several_programs(profile, paces->paths);
	struct gauge all;

	paces->are_measured = gauges_combine(gauges, &all);
	if (!paces->are_measured)
		all = (struct gauge){.scale = 1, .noise = UNMEASURED_DOUBT};
	for (uint32_t module = 0; module <= profile->modules->len; module++) {
		struct gauge own = all;

		if (module && are_apart) {
			g_autoptr(GArray) its_gauges =
				gauges_read(profile, paces->paths, balance, module);

			if (!gauges_combine(its_gauges, &own))
				own = (struct gauge){.scale = all.scale, .noise = UNMEASURED_DOUBT};
		}
		paces->scales[module] = own.scale;
		paces->doubts[module] = own.noise;
	}
}

struct paces *paces_new(const struct profile *profile)
{
	struct paces *paces = g_new(struct paces, 1);
	struct paths *paths = paths_new(profile);
	owned(balance) balance = balance_new(paths);
	g_autoptr(GArray) gauges = gauges_read(profile, paths, balance, 0);

	*paces = (struct paces){
		.paths = paths,
		.corrections = g_new(struct correction, paths->points->len),
		.scales = g_new(double, profile->modules->len + 1),
		.doubts = g_new(double, profile->modules->len + 1),
	};
	find_scales(paces, gauges, profile, balance);

	g_autoptr(GArray) anchors = gauges_anchor(gauges, paces->scales, profile, paths);

	paces->are_measured |= anchors->len > 0;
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
	g_free(paces->scales);
	g_free(paces->doubts);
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
