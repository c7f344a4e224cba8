#include "formats/memprof/density.h"

#define DENSITY_UNIT 1e5 /* One access for each byte and millisecond. */
/* Inside clang's limits of 5 and 100,000, by more than it rounds. */
#define LEAST_UNPROVEN 6
#define MOST_UNPROVEN 99000
/* An event that was never seen has a mean of under 3 sightings, with 95% confidence. */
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
