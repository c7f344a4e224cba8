#include "formats/memprof/density.h"

#define DENSITY_UNIT 1e5 /* One access for each byte and millisecond. */
/* Inside clang's limits of 5 and 100,000, by more than it rounds. */
#define LEAST_UNPROVEN 6
#define MOST_UNPROVEN 99000
/* An event that was never seen has a mean of under 3 sightings, with 95% confidence. */
#define UNSEEN_RECORDS 3
#define FEWEST_HOT_RECORDS 30
#define FAST_INSTRUCTIONS_PER_NS 4

double memprof_density(const struct profile *profile, const struct heap_site *site)
{
	if (site->watched_byte_ms == 0 || profile->totals[TOTAL_INSTRUCTIONS] == 0)
		return LEAST_UNPROVEN;

	double per_access = DENSITY_UNIT / site->watched_byte_ms;
	double user_ns = profile->totals[TOTAL_CPU_NS] * (1 - profile_kernel_share(profile));
	double record_weight = user_ns / profile->totals[TOTAL_INSTRUCTIONS];
	double estimate = site->access_weight * profile_scale(profile) * per_access;
	double at_most = (site->access_weight + UNSEEN_RECORDS * record_weight) *
			 MAX(profile_scale(profile), FAST_INSTRUCTIONS_PER_NS) * per_access;

	if (at_most < MEMPROF_COLD_BELOW)
		return estimate;
	if (site->access_records < FEWEST_HOT_RECORDS)
		estimate = MIN(estimate, MOST_UNPROVEN);
	return MAX(estimate, LEAST_UNPROVEN);
}
