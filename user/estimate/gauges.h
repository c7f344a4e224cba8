/*
 * The places where a profile has measured the pace: the program's own counters, and the functions
 * that had breakpoints. Each is held against the balanced weight there.
 */
#pragma once

#include "estimate/balance.h"

struct gauge {
	uint32_t point; /* NO_POINT for one that stands for many places. */
	double scale;
	double noise;  /* The doubt of the scale at its own place, */
	double spread; /* and what is added to it anywhere else. */
	/* Of the mean: another gauge stands for it too, or it holds only at its place. */
	bool is_left_out;
};

/* Of struct gauge: those of the module with that number, or of all for 0. */
GArray *gauges_read(const struct profile *profile, const struct paths *paths,
		    const struct balance *balance, uint32_t module);

/* What they say together of the whole program, with its doubt in `noise`. False if nothing. */
bool gauges_combine(GArray *gauges, struct gauge *overall);

/*
 * Of struct anchor: the gauges that are sure enough to overrule their modules' scales, and the
 * calls to them. `scales` is indexed by module number.
 */
GArray *gauges_anchor(GArray *gauges, const double *scales, const struct profile *profile,
		      const struct paths *paths);
