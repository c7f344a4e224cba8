/* One measure of two profiles, matched by the names of functions so that the builds may differ. */
#pragma once

#include "report/report.h"

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

enum measure {
	MEASURE_BRANCHES,
	MEASURE_TIME,
	MEASURE_ENTRIES,
	MEASURE_BEST,
};

struct change {
	char *name, *module; /* See report/diff/names.h. */
	double share[SIDES];
	struct range range[SIDES]; /* Of each share. */
	uint64_t samples[SIDES];
	bool is_known[SIDES]; /* That side sampled or counted it, or does not have it at all. */
	bool is_unnamed;
	bool is_significant; /* The ranges lie apart, and chance is unlikely to explain that. */
};

struct comparison {
	enum measure measure;
	GPtrArray *changes; /* The largest first. */
	double samples[SIDES];
	double overlap;	      /* The sum, over all names, of the smaller of the two shares. */
	double noise;	      /* For time, the overlap that chance is expected to cost. */
	double unnamed_share; /* The overlap lost in code that has no symbols to match by. */
};

/* Failure is a usage error. */
bool parse_measure(const char *text, enum measure *measure, GError **error);
const char *measure_name(enum measure measure);

/* Of the functions that each report includes. Fails if a side lacks the measure. */
struct comparison *comparison_new(const struct report *const reports[SIDES], enum measure measure,
				  GError **error);
void comparison_free(struct comparison *comparison);
DEFINE_OWNED(comparison, comparison_free)

/* Whether the ranges of two shares lie apart, by more than chance is likely to explain. */
bool shares_differ(const double share[SIDES], const struct range range[SIDES],
		   const double samples[SIDES]);

static inline double change_gain(const struct change *change)
{
	return change->share[AFTER] - change->share[BEFORE];
}
