#include "estimate/paths.h"

#include <math.h>

/*
 * These are in bytes. A gap is the last instruction of a trace together with the one that ended it,
 * such as a system call.
 */
#define LONGEST_CALL 8
#define LONGEST_GAP 12

/* With fewer samples, it may be chance that all traces end at a point. */
#define FEWEST_SAMPLES_AT_GAP 5

/* Added to a function's samples, so that one short trace does not stand for all of its traces. */
#define UNCUT_SAMPLES 1

/* A hot branch's samples are about its records raised to this power. */
#define SAMPLES_PER_RECORD_POWER 0.7

/* Sums over the runs and branches that end at a point. */
struct exits {
	double weight, records, samples;
	double branch_weight;
	bool is_call, follows_call;
};

double paths_samples_behind(const struct paths *paths, uint64_t records, uint64_t samples)
{
	if (samples || records <= 1)
		return MAX(samples, 1);
	return MIN(pow(records, SAMPLES_PER_RECORD_POWER), paths->samples ?: records);
}

static GArray *list_points(const struct profile *profile)
{
	g_autoptr(GArray) locations = array_new(location_t);
	GArray *points = array_new(struct point);

	table_for_each(const struct sampled_run, run, &profile->sampled_runs) {
		g_array_append_val(locations, run->start);
		g_array_append_val(locations, run->last);
	}
	array_sort_unique(locations);
	g_array_set_size(points, locations->len);
	for (unsigned i = 0; i < locations->len; i++)
		g_array_index(points, struct point, i).at = g_array_index(locations, location_t, i);
	return points;
}

static uint32_t point_exactly_at(const struct paths *paths, location_t location)
{
	const struct point *point = array_find(paths->points, location);

	return point ? (uint32_t)(point - paths_point(paths, 0)) : NO_POINT;
}

static void add_step(struct paths *paths, uint32_t from, uint32_t to, enum step_kind kind,
		     double samples, double weight)
{
	const struct step step = {from, to, kind, samples, weight};

	g_array_append_val(paths->steps, step);
}

/* Leaves in each point the runs that start there. */
static void add_runs(struct paths *paths, const struct profile *profile, struct exits *exits)
{
	table_for_each(const struct sampled_run, run, &profile->sampled_runs) {
		if (run->last < run->start ||
		    location_module(run->last) != location_module(run->start))
			continue;

		struct point *first = paths_point(paths, point_exactly_at(paths, run->start));
		struct exits *last = &exits[point_exactly_at(paths, run->last)];
		double samples = paths_samples_behind(paths, run->records, run->samples);

		first->weight += run->weight;
		first->records += run->records;
		first->samples += samples;
		last->weight += run->weight;
		last->records += run->records;
		last->samples += samples;
	}
}

static void add_branches(struct paths *paths, const struct profile *profile, struct exits *exits)
{
	table_for_each(const struct sampled_branch, branch, &profile->sampled_branches) {
		uint32_t from = point_exactly_at(paths, branch->from);
		uint32_t to = point_exactly_at(paths, branch->to);
		double samples = paths_samples_behind(paths, branch->records, branch->samples);
		bool is_call = branch->kind == BRANCH_CALL || branch->kind == BRANCH_INDIRECT_CALL;
		bool is_return = branch->kind == BRANCH_RETURN;

		if (from == NO_POINT || to == NO_POINT || !branch->weight)
			continue;
		paths_point(paths, to)->arriving_samples += samples;
		exits[from].branch_weight += branch->weight;
		exits[from].is_call |= is_call;
		exits[to].follows_call |= is_return;
		add_step(paths, from, to,
			 is_call     ? STEP_CALL
			 : is_return ? STEP_RETURN
				     : STEP_WITHIN,
			 samples, branch->weight);
	}
}

static void join_neighbours(struct paths *paths, const struct exits *exits)
{
	for (uint32_t i = 0; i + 1 < paths->points->len; i++) {
		const struct point *point = paths_point(paths, i);
		struct point *next = paths_point(paths, i + 1);
		uint64_t distance = next->at - point->at;

		if (point->records - exits[i].records >= 0.5) {
			double weight = MAX(point->weight - exits[i].weight, 0);
			double samples = MAX(point->samples - exits[i].samples, 1);

			next->weight += weight;
			next->records += point->records - exits[i].records;
			next->samples += samples;
			add_step(paths, i, i + 1, STEP_WITHIN, samples, weight);
		} else if (exits[i].is_call && exits[i + 1].follows_call &&
			   distance <= LONGEST_CALL) {
			add_step(paths, i, i + 1, STEP_OVER_CALL, 0, 0);
		} else if (exits[i].branch_weight == 0 && distance <= LONGEST_GAP &&
			   point->samples >= FEWEST_SAMPLES_AT_GAP) {
			add_step(paths, i, i + 1, STEP_OVER_GAP, 0, 0);
		}
	}
}

static struct point cuts_between(const struct profile *profile, location_t start, location_t end)
{
	size_t time_count, short_count;
	const struct sampled_time *times =
		table_range(&profile->sampled_times, start, end, &time_count);
	const struct short_traces *cut =
		table_range(&profile->short_traces, start, end, &short_count);
	double samples = UNCUT_SAMPLES, at_system_calls = 0, otherwise = 0;

	for (size_t i = 0; i < time_count; i++)
		samples += times[i].samples;
	for (size_t i = 0; i < short_count; i++) {
		at_system_calls += cut[i].at_system_calls;
		otherwise += cut[i].otherwise;
	}
	return (struct point){.cut_by_system_calls = MIN(at_system_calls / samples, 1),
			      .cut_otherwise = MIN(otherwise / samples, 1)};
}

/* Format version 1 says only how many traces ended early in all. */
static struct point cuts_overall(const struct profile *profile)
{
	double all = UNCUT_SAMPLES, at_system_calls = profile->stops[STOP_SYSTEM_CALL];

	for (size_t i = 0; i < STOP_REASON_COUNT; i++)
		all += profile->stops[i];

	double otherwise = all - UNCUT_SAMPLES - at_system_calls - profile->stops[STOP_LENGTH];

	return (struct point){.cut_by_system_calls = at_system_calls / all,
			      .cut_otherwise = MAX(otherwise, 0) / all};
}

static void add_cuts(struct paths *paths, const struct profile *profile)
{
	struct point cuts = cuts_overall(profile);
	location_t end = 0;

	array_for_each(struct point, point, paths->points) {
		if (profile->short_traces.rows->len > 0 && point->at >= end) {
			const struct symbol *symbol = profile_symbol_at(profile, point->at);
			location_t start =
				point->at -
				(symbol ? location_address(point->at) - symbol->address : 0);

			end = saturating_add(start, symbol ? symbol->size : 1);
			cuts = cuts_between(profile, start, end);
		}
		point->cut_by_system_calls = cuts.cut_by_system_calls;
		point->cut_otherwise = cuts.cut_otherwise;
	}
}

struct paths *paths_new(const struct profile *profile)
{
	struct paths *paths = g_new(struct paths, 1);
	/* Rows without branch records behind them come from another tool, and need not add up. */
	bool is_traced = profile->totals[TOTAL_BRANCH_RECORDS] > 0;

	*paths = (struct paths){is_traced ? list_points(profile) : array_new(struct point),
				array_new(struct step),
				(double)profile->totals[TOTAL_LOOKAHEAD_SAMPLES] +
					profile->totals[TOTAL_HARDWARE_SAMPLES]};
	if (paths->points->len == 0)
		return paths;

	g_autofree struct exits *exits = g_new0(struct exits, paths->points->len);

	add_runs(paths, profile, exits);
	add_branches(paths, profile, exits);
	join_neighbours(paths, exits);
	add_cuts(paths, profile);
	return paths;
}

void paths_free(struct paths *paths)
{
	g_array_unref(paths->points);
	g_array_unref(paths->steps);
	g_free(paths);
}

uint32_t paths_find(const struct paths *paths, location_t location)
{
	size_t rank = array_rank(paths->points, location);

	if (rank == 0 || paths_point(paths, rank - 1)->weight <= 0 ||
	    location_module(paths_point(paths, rank - 1)->at) != location_module(location))
		return NO_POINT;
	return rank - 1;
}
