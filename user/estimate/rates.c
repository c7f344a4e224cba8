#include "estimate/rates.h"

#include <math.h>

#include "estimate/calibration.h"

/* Programs run from a thousandth of an instruction in a nanosecond to twenty. */
#define UNMEASURED_UNCERTAINTY 2

/* A program with less of the CPU time, such as a health check, does not count as a second one. */
#define LEAST_PROGRAM_SHARE 0.02

struct rates {
	struct paths *paths;
	struct correction *corrections; /* For each point. */
	/* The rate of code that nothing measured, by module number. Index 0 is for all modules. */
	double *scales, *uncertainties;
	struct rate overall;
	bool are_measured;
};

/*
 * The rate of a branch from `point` to `destination`. A function with many rare callers is not rare
 * itself, as their errors cancel, so the less rare of the two ends counts.
 */
static struct rate rate_of(const struct rates *rates, uint32_t point, uint32_t destination)
{
	const struct correction *correction = &rates->corrections[point];
	double rarity = MIN(correction->rarity, rarity_of(rates->paths, destination));

	uint32_t module = location_module(paths_point(rates->paths, point)->at);

	return (struct rate){rates->scales[module] * correction->factor,
			     hypot(correction->uncertainty + rarity,
				   (1 - correction->anchored) * rates->uncertainties[module])};
}

/* The mean rate of all code that ran, weighted by how much it ran. */
static struct rate mean_rate(const struct rates *rates)
{
	double weight = 0, count = 0, uncertainty = 0;

	for (uint32_t i = 0; i < rates->paths->points->len; i++) {
		double part = paths_point(rates->paths, i)->weight;
		const struct rate rate = rate_of(rates, i, i);

		weight += part;
		count += part * rate.scale;
		uncertainty += part * rate.scale * rate.uncertainty;
	}
	return weight > 0 ? (struct rate){count / weight, uncertainty / count}
			  : (struct rate){rates->scales[0], rates->uncertainties[0]};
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

/* Returns a table from file names to struct program. */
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

/*
 * One program's rate says little about another's. So in a profile of several programs, each module
 * uses only the calibrations that were made in it.
 */
static void find_scales(struct rates *rates, GArray *calibrations, const struct profile *profile,
			const struct balance *balance)
{
	bool are_apart = has_several_programs(profile, rates->paths);
	struct calibration all;

	rates->are_measured = calibrations_combine(calibrations, &all);
	if (!rates->are_measured)
		all = (struct calibration){.scale = 1, .noise = UNMEASURED_UNCERTAINTY};
	for (uint32_t module = 0; module <= profile->modules->len; module++) {
		struct calibration own = all;

		if (module && are_apart) {
			g_autoptr(GArray) its_calibrations =
				calibrations_read(profile, rates->paths, balance, module);

			if (!calibrations_combine(its_calibrations, &own))
				own = (struct calibration){.scale = all.scale,
							   .noise = UNMEASURED_UNCERTAINTY};
		}
		rates->scales[module] = own.scale;
		rates->uncertainties[module] = own.noise;
	}
}

struct rates *rates_new(const struct profile *profile)
{
	struct rates *rates = g_new(struct rates, 1);
	struct paths *paths = paths_new(profile);
	owned(balance) balance = balance_new(paths);
	g_autoptr(GArray) calibrations = calibrations_read(profile, paths, balance, 0);

	*rates = (struct rates){
		.paths = paths,
		.corrections = g_new(struct correction, paths->points->len),
		.scales = g_new(double, profile->modules->len + 1),
		.uncertainties = g_new(double, profile->modules->len + 1),
	};
	find_scales(rates, calibrations, profile, balance);

	g_autoptr(GArray) anchors =
		calibrations_anchor(calibrations, rates->scales, profile, paths);

	rates->are_measured |= anchors->len > 0;
	balance_anchor(balance, anchors);
	for (uint32_t i = 0; i < paths->points->len; i++)
		rates->corrections[i] = balance_at(balance, i);
	rates->overall = mean_rate(rates);
	return rates;
}

void rates_free(struct rates *rates)
{
	paths_free(rates->paths);
	g_free(rates->corrections);
	g_free(rates->scales);
	g_free(rates->uncertainties);
	g_free(rates);
}

struct rate rates_at(const struct rates *rates, location_t location)
{
	uint32_t point = paths_find(rates->paths, location);

	return point == NO_POINT ? rates->overall : rate_of(rates, point, point);
}

struct row_rate rates_of_run(const struct rates *rates, const struct sampled_run *run)
{
	return (struct row_rate){rates_at(rates, run->last),
				 paths_samples_behind(rates->paths, run->records, run->samples)};
}

struct row_rate rates_of_branch(const struct rates *rates, const struct sampled_branch *branch)
{
	uint32_t from = paths_find(rates->paths, branch->from);
	uint32_t to = paths_find(rates->paths, branch->to);
	double samples = paths_samples_behind(rates->paths, branch->records, branch->samples);

	if (from == NO_POINT || to == NO_POINT)
		return (struct row_rate){rates_at(rates, branch->from), samples};

	const struct point *target = paths_point(rates->paths, to);

	return (struct row_rate){rate_of(rates, from, to),
				 samples / MAX(target->arriving_samples / target->samples, 1)};
}

struct rate rates_overall(const struct rates *rates)
{
	return rates->overall;
}

bool rates_are_measured(const struct rates *rates)
{
	return rates->are_measured;
}
