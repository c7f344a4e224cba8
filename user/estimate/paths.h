/*
 * The paths that samples took through the code, as one graph for the whole profile. It needs no
 * binary: its points are the instructions where a straight run of code began or ended.
 */
#pragma once

#include "profile/profile.h"

#define NO_POINT UINT32_MAX

struct point {
	location_t at;
	double weight, records, samples; /* Summed over the runs that include it. */
	/* Summed over the branches to it, so a trace can count twice. */
	double arriving_samples;
	/* The shares of the traces that began in its function that ended early, by cause. */
	float cut_by_system_calls, cut_otherwise;
};

enum step_kind {
	STEP_WITHIN, /* On to the next point, or a jump. */
	STEP_CALL,
	STEP_RETURN,
	/* No trace records these two, so they have no weight, but the thread does take them. */
	STEP_OVER_CALL, /* From a call to where it returns. */
	STEP_OVER_GAP,	/* From where every trace ends, as at a system call, to the next point. */
};

struct step {
	uint32_t from, to;
	enum step_kind kind;
	float samples;
	double weight;
};

struct paths {
	GArray *points; /* Of struct point, sorted by location. */
	GArray *steps;
	double samples; /* The number in the whole profile. */
};

struct paths *paths_new(const struct profile *profile);
void paths_free(struct paths *paths);
DEFINE_OWNED(paths, paths_free)

static inline struct point *paths_point(const struct paths *paths, uint32_t index)
{
	return &g_array_index(paths->points, struct point, index);
}

/* The last point of its module at or before the location, or NO_POINT. */
uint32_t paths_find(const struct paths *paths, location_t location);

/*
 * The number of samples behind a row. Format version 1 did not record it, so there it is a low
 * guess from the number of records.
 */
double paths_samples_behind(const struct paths *paths, uint64_t records, uint64_t samples);
