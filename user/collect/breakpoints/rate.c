#include "collect/breakpoints/rate.h"

#include <math.h>

/* Arming ends with a call on the trial's CPU, whose way back would pass for the target's time. */
#define ARMING_HITS 3

/* The first hits find the kernel's code for them cold. */
#define COLD_ENTRIES 2

/* How far the cost of a hit strays from one trial to the next. */
#define HIT_COST_DOUBT 0.1

struct twin_gaps {
	double mean_ns, error_ns;
};

/* Between an entry and its twin the target runs one instruction, so the gap is all cost. */
static struct twin_gaps measure_twins(const struct trial_log *log)
{
	double count = 0, sum = 0, squares = 0;

	for (unsigned i = 2 * COLD_ENTRIES; i + 1 < log->hit_count; i++) {
		double gap = log->hits[i + 1].exposure_ns - log->hits[i].exposure_ns;

		if (log->hits[i].is_twin || !log->hits[i + 1].is_twin)
			continue;
		count++;
		sum += gap;
		squares += gap * gap;
	}
	if (count < 2)
		return (struct twin_gaps){0};
	return (struct twin_gaps){sum / count,
				  sqrt(MAX(squares - sum * sum / count, 0) / (count - 1) / count)};
}

static unsigned count_entries(const struct trial_log *log, unsigned first_hit)
{
	unsigned entries = 0;

	for (unsigned i = first_hit; i < log->hit_count; i++)
		entries += !log->hits[i].is_twin;
	return entries;
}

/* The index of the first hit that is an entry and no cold one. */
static unsigned first_warm_entry(const struct trial_log *log)
{
	unsigned index = 0;

	for (unsigned seen = 0; index < log->hit_count; index++) {
		if (!log->hits[index].is_twin && seen++ == COLD_ENTRIES)
			break;
	}
	return index;
}

struct trial_result trial_result(const struct trial_log *log, double hit_ns)
{
	const struct twin_gaps twins = measure_twins(log);
	double cost_ns = twins.mean_ns ?: hit_ns;
	unsigned first = first_warm_entry(log), paid_hits = log->hit_count;
	struct trial_result result = {
		.entries = count_entries(log, 0),
		.undisturbed_ns = log->exposure_ns - paid_hits * cost_ns,
		.hit_ns = twins.mean_ns,
	};

	result.was_cut_short = result.entries == log->most_entries && first < log->hit_count;
	/* Microseconds matter here. What came before the warm hits counts only as a real wait. */
	if (result.was_cut_short) {
		double before_ns = log->hits[first].exposure_ns - (first + 1) * cost_ns;

		paid_hits = log->hit_count - 1 - first;
		result.entries = count_entries(log, first + 1);
		result.undisturbed_ns =
			log->exposure_ns - log->hits[first].exposure_ns - paid_hits * cost_ns;
		if (before_ns > ARMING_HITS * cost_ns) {
			result.undisturbed_ns += before_ns;
			result.entries += COLD_ENTRIES;
		}
	}
	result.doubt_ns = paid_hits * (twins.mean_ns ? twins.error_ns : HIT_COST_DOUBT * cost_ns);
	return result;
}
