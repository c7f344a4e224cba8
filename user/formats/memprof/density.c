#include "formats/memprof/density.h"

#define DENSITY_UNIT 1e5 /* This density means one access for each byte and millisecond. */
/*
 * clang takes a density below 5 for cold and above 100,000 for hot. Unproven densities keep far
 * enough from those limits that rounding cannot cross them.
 */
#define LEAST_UNPROVEN 6
#define MOST_UNPROVEN 99000
/* If an event was never seen, its expected number is below 3, with 95% confidence. */
#define UNSEEN_RECORDS 3
#define FEWEST_HOT_RECORDS 30

double memprof_density(const struct estimator *estimator, const struct heap_site *site)
{
	const struct profile *profile = estimator_profile(estimator);

	if (site->watched_byte_ms == 0 || profile->totals[TOTAL_INSTRUCTIONS] == 0)
		return LEAST_UNPROVEN;

	double per_access = DENSITY_UNIT / site->watched_byte_ms;
	double user_ns = profile->totals[TOTAL_CPU_NS] * (1 - profile_kernel_share(profile));
	double record_weight = user_ns / profile->totals[TOTAL_INSTRUCTIONS];
	double most_weight = site->access_weight + UNSEEN_RECORDS * record_weight;
	double estimate = estimate_anywhere(estimator, site->access_weight) * per_access;
	double at_most = estimate_anywhere_at_most(estimator, most_weight) * per_access;

	if (at_most < MEMPROF_COLD_BELOW)
		return estimate;
	if (site->access_records < FEWEST_HOT_RECORDS)
		estimate = MIN(estimate, MOST_UNPROVEN);
	return MAX(estimate, LEAST_UNPROVEN);
}
