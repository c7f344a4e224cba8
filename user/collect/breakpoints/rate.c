#include "collect/breakpoints/rate.h"

#include <math.h>

/* Fitted to SQLite, LLVM and CPython against their instrumented counts, on an AMD VM. */
#define COLD_NS_PER_BRANCH 20
#define MOST_COLD_HITS 2.5

/*
 * As multiples of a hit's cost: the shortest gap that a timing breakpoint can resolve, and the gap
 * below which one is worth having.
 */
#define RESOLUTION 0.02
#define TIMING_BELOW_HITS 2

/*
 * The first hits are slow: arming ends with a call on the trial's CPU, and the kernel's handler is
 * not in the caches yet. So they are left out where possible.
 */
#define COLD_ENTRIES 2
#define ARMING_HITS 3

/* Traps differ in length, so the real ones may have been this share of the one that was timed. */
#define LEAST_TRAP_SHARE 0.92

#define LEAST_EXPOSURE_NS 100000

struct disturbance disturbance_of(double hit_ns, unsigned branches)
{
	return (struct disturbance){hit_ns,
				    MIN(COLD_NS_PER_BRANCH * branches, MOST_COLD_HITS * hit_ns)};
}

double shortest_gap_ns(const struct disturbance *disturbance)
{
	return MAX(disturbance->cold_ns / MOST_COLD_HITS, RESOLUTION * disturbance->hit_ns);
}

bool needs_trap_timing(const struct disturbance *disturbance, double gap_ns)
{
	return gap_ns < TIMING_BELOW_HITS * disturbance->hit_ns;
}

static double gap_before(const struct trial_log *log, unsigned hit)
{
	return log->hits[hit].exposure_ns - (hit ? log->hits[hit - 1].exposure_ns : 0);
}

static bool is_timing_hit(const struct trial_log *log, unsigned hit)
{
	return log->times_trap && log->hits[hit].breakpoint == 1;
}

/* The index of the first hit after the breakpoint's cold entries. */
static unsigned first_warm_hit(const struct trial_log *log, unsigned breakpoint)
{
	unsigned index = 0;

	for (unsigned entries = 0; index < log->hit_count && entries < COLD_ENTRIES; index++)
		entries += log->hits[index].breakpoint == breakpoint;
	return index;
}

/*
 * The time of one trap in this trial. Between an entry and its timing breakpoint the target runs
 * one instruction, so that gap is all trap. Without one, we only know that no gap is shorter than a
 * trap.
 */
static double trap_ns(const struct trial_log *log, unsigned first_warm, double usual_ns)
{
	double pairs = 0, pair_ns = 0, least_ns = usual_ns;

	for (unsigned i = first_warm; i < log->hit_count; i++) {
		least_ns = MIN(least_ns, gap_before(log, i));
		if (is_timing_hit(log, i) && !is_timing_hit(log, i - 1)) {
			pairs++;
			pair_ns += gap_before(log, i);
		}
	}
	return pairs ? pair_ns / pairs : least_ns;
}

/*
 * What a gap would have been without the hit before it. The trap is subtracted, and so is the slow
 * running after it, of which a short gap has had only a part. Noise can make the result negative.
 */
static double undisturbed(double gap_ns, const struct disturbance *disturbance)
{
	double own_ns = gap_ns - disturbance->hit_ns;

	return own_ns * fabs(own_ns) / MAX(fabs(own_ns) + disturbance->cold_ns, 1);
}

static struct trial_rate rate_under(const struct trial_log *log, unsigned breakpoint,
				    struct disturbance disturbance)
{
	unsigned first_warm = first_warm_hit(log, breakpoint), entries = 0;
	double cold_ns = 0, ns = 0;

	for (unsigned i = 0; i < log->hit_count && entries < log->most_entries; i++) {
		if (is_timing_hit(log, i))
			continue;
		entries += log->hits[i].breakpoint == breakpoint;
		*(i < first_warm ? &cold_ns : &ns) += undisturbed(gap_before(log, i), &disturbance);
	}

	bool was_used_up =
		entries < log->most_entries && log->entries[breakpoint] >= log->most_entries;
	struct trial_rate rate = {.is_known = log->is_over &&
					      log->exposure_ns >= LEAST_EXPOSURE_NS && !was_used_up,
				  .hit_ns = disturbance.hit_ns};
	if (entries < log->most_entries) {
		uint64_t last_ns = log->hit_count ? log->hits[log->hit_count - 1].exposure_ns : 0;

		ns += cold_ns + MAX(undisturbed(log->exposure_ns - last_ns, &disturbance), 0);
	} else if (cold_ns > ARMING_HITS * disturbance.hit_ns) {
		/*
		 * The trial ended at an entry and not at a fixed time, so one entry fewer makes the
		 * rate unbiased.
		 */
		ns += cold_ns;
		entries--;
	} else {
		entries -= COLD_ENTRIES;
	}
	rate.is_too_fast = ns < entries * shortest_gap_ns(&disturbance);
	rate.entries_per_ns =
		rate.is_too_fast ? 1 / shortest_gap_ns(&disturbance) : entries / MAX(ns, 1);
	return rate;
}

struct trial_rate trial_rate(const struct trial_log *log, unsigned breakpoint,
			     const struct disturbance *usual)
{
	double hit_ns = trap_ns(log, first_warm_hit(log, breakpoint), usual->hit_ns);
	struct trial_rate rate =
		rate_under(log, breakpoint, (struct disturbance){hit_ns, usual->cold_ns});
	const struct trial_rate least =
		rate_under(log, breakpoint, (struct disturbance){LEAST_TRAP_SHARE * hit_ns, 0});

	rate.least_entries_per_ns = MIN(least.entries_per_ns, rate.entries_per_ns);
	return rate;
}
