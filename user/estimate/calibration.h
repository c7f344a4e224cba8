/*
 * A calibration is a place where the true number of executions was measured, by one of the
 * program's own counters or by breakpoints. Dividing that by the sampled weight there gives the
 * instruction rate.
 */
#pragma once

#include "estimate/balance.h"

struct calibration {
	uint32_t point; /* NO_POINT if it pools many places. */
	double scale;
	double noise;  /* The uncertainty of the scale at its own place. */
	double spread; /* The uncertainty that is added when it is used for other code. */
	/* It is left out of the mean if another one includes it, or if it is implausibly high. */
	bool is_left_out;
};

/* Returns the struct calibration of the module with that number, or of all modules for 0. */
GArray *calibrations_read(const struct profile *profile, const struct paths *paths,
			  const struct balance *balance, uint32_t module);

/* Averages them into one rate for the whole program. Returns false if none can be used. */
bool calibrations_combine(GArray *calibrations, struct calibration *overall);

/*
 * Returns a struct anchor for each calibration that is precise enough to replace its module's scale
 * at its own place, and for the calls that lead there. `scales` is indexed by module number.
 */
GArray *calibrations_anchor(GArray *calibrations, const double *scales,
			    const struct profile *profile, const struct paths *paths);
