#include "estimate/calibration.h"

#include <math.h>

/*
 * No CPU runs this many instructions in a nanosecond. A higher result means that traces ended early
 * there, which made the weight too low.
 */
#define HIGHEST_RATE 40

#define FEWEST_READINGS 8
#define COUNTER_NOISE 0.03

/*
 * If a counter was read in less than this share of its samples, the others may come from a merged
 * capture on a machine of another speed.
 */
#define USUAL_READ_SHARE 0.7
#define UNREAD_UNCERTAINTY 0.5

/*
 * The time that a breakpoint's hits took is subtracted, but it is known only roughly. The larger
 * that correction is, the more uncertain the result.
 */
#define TRIAL_NOISE 0.08
#define COLD_CORRECTION_UNCERTAINTY 0.45
#define FEWEST_TRIALS 3
#define FEWEST_TRIALS_AT_ONE_PLACE 8

/*
 * Calls come in bursts, and trials that have missed the large ones look more alike than they are.
 * So the variance that they show is multiplied, and a few of them are never taken to agree.
 */
#define BURST_VARIANCE_FACTOR 2.5
#define LEAST_TRIAL_VARIANCE 0.5

/*
 * Samples fall by time, so a short capture finds only the counters that lie in slow code. Such a
 * place says less about the rest than chance alone would suggest.
 */
#define FEW_SAMPLES_UNCERTAINTY 2.5

/* Profiles of format version 1 hold one scale, which probes on rare functions gave. */
#define FEWEST_SCALE_ENTRIES 1000
#define OLD_SCALE_NOISE 0.3

/* The mean uses Student's t distribution, so that one outlier cannot pull it far. */
#define DEGREES_OF_FREEDOM 3
#define COMBINING_ROUNDS 20
#define MOST_INDEPENDENT_CALIBRATIONS 2.5

#define MOST_ANCHOR_NOISE 0.3
#define LARGEST_ANCHOR_FACTOR 1e6

/* An anchor extends to a caller that makes this share of the calls, in this many samples. */
#define LEAST_CALLER_SHARE 0.2
#define FEWEST_CALLER_SAMPLES 8
#define MOST_CALLER_LEVELS 16

/* A limit for each calibration, so that no call graph can make the work quadratic. */
#define MOST_CALLS_FOLLOWED 256

struct reader {
	const struct profile *profile;
	const struct paths *paths;
	const struct balance *balance;
	GArray *calibrations;
	const struct breakpoint_trial *trials, *trials_end;
};

/* The counters of one function all have the same error, so only the first goes into the mean. */
static bool repeats_function(const struct reader *reader, uint32_t point)
{
	const struct symbol *symbol =
		profile_symbol_at(reader->profile, paths_point(reader->paths, point)->at);
	const GArray *calibrations = reader->calibrations;

	return symbol && calibrations->len > 0 &&
	       symbol ==
		       profile_symbol_at(reader->profile,
					 paths_point(reader->paths,
						     g_array_index(calibrations, struct calibration,
								   calibrations->len - 1)
							     .point)
						 ->at);
}

static void add_calibration(const struct reader *reader, uint32_t point, double scale, double noise,
			    bool is_in_pool)
{
	const struct correction correction = balance_at(reader->balance, point);
	double chance = FEW_SAMPLES_UNCERTAINTY / sqrt(paths_point(reader->paths, point)->samples);
	const struct calibration calibration = {
		.point = point,
		.scale = scale / correction.factor,
		.noise = noise,
		.spread = hypot(correction.uncertainty + correction.rarity, chance),
		.is_left_out =
			is_in_pool || scale > HIGHEST_RATE || repeats_function(reader, point),
	};

	g_array_append_val(reader->calibrations, calibration);
}

/*
 * A counter's rise is exact. It is uncertain only as far as the readings and the weight come from
 * different samples, as when some readings were missed or another instruction also adds to it.
 */
static void read_counter(const struct reader *reader, const struct counter_reading *reading)
{
	uint32_t point = paths_find(reader->paths, reading->at);

	if (point == NO_POINT || !reading->rise || !reading->weight ||
	    reading->readings < FEWEST_READINGS ||
	    reading->readings / FEWEST_READINGS_EACH < reading->counters)
		return;

	double read_share = reading->weight / paths_point(reader->paths, point)->weight;
	double chance = sqrt(MIN(fabs(log(read_share)), 1) / reading->readings);
	double noise = hypot(
		COUNTER_NOISE + UNREAD_UNCERTAINTY * MAX(USUAL_READ_SHARE - read_share, 0), chance);

	add_calibration(reader, point, (double)reading->rise / reading->weight, noise, false);
}

struct trial_sums {
	double trials, entries, least_entries, weight, samples;
	double scatter; /* The squared deviations of trials from their function's mean. */
};

static void add_trials(struct trial_sums *sums, const struct breakpoint_trial *trial, double factor)
{
	sums->trials += trial->trials;
	sums->entries += trial->entries;
	sums->least_entries += trial->least_entries;
	sums->weight += trial->weight * factor;
	sums->samples += trial->samples;
	sums->scatter +=
		MAX(trial->entries_squared - pow(trial->entries, 2) / MAX(trial->trials, 1), 0);
}

static double trial_variance(const struct trial_sums *sums)
{
	return BURST_VARIANCE_FACTOR * sums->scatter / pow(sums->entries, 2) +
	       1 / MAX(sums->samples, 1) + LEAST_TRIAL_VARIANCE / sums->trials;
}

static double trial_noise(const struct trial_sums *sums, double variance)
{
	double correction = log(sums->entries / MAX(sums->least_entries, 1));

	return sqrt(variance +
		    pow(TRIAL_NOISE + COLD_CORRECTION_UNCERTAINTY * MAX(correction, 0), 2));
}

static double factor_at(const struct reader *reader, location_t location)
{
	uint32_t point = paths_find(reader->paths, location);

	return point == NO_POINT ? 1 : balance_at(reader->balance, point).factor;
}

static void read_trials_at_one_place(const struct reader *reader,
				     const struct breakpoint_trial *trial)
{
	uint32_t point = paths_find(reader->paths, trial->function);
	struct trial_sums sums = {0};

	if (point == NO_POINT || trial->trials < FEWEST_TRIALS_AT_ONE_PLACE || !trial->entries ||
	    !trial->weight)
		return;
	add_trials(&sums, trial, 1);
	add_calibration(reader, point, sums.entries / sums.weight,
			trial_noise(&sums, trial_variance(&sums)), true);
}

/* One trial of a rare function says next to nothing, so all trials are pooled into one. */
static void pool_trials(const struct reader *reader)
{
	struct trial_sums sums = {0};
	double between = 0, uncertainty = 0, squared_shares = 0;

	for (const struct breakpoint_trial *trial = reader->trials; trial < reader->trials_end;
	     trial++)
		add_trials(&sums, trial, factor_at(reader, trial->function));
	if (sums.trials < FEWEST_TRIALS || sums.entries <= 0 || sums.weight <= 0)
		return;

	double scale = sums.entries / sums.weight;

	for (const struct breakpoint_trial *trial = reader->trials; trial < reader->trials_end;
	     trial++) {
		uint32_t point = paths_find(reader->paths, trial->function);
		double weight = trial->weight * factor_at(reader, trial->function);

		between += pow((trial->entries - scale * weight) / sums.entries, 2);
		squared_shares += pow(weight / sums.weight, 2);
		if (point != NO_POINT)
			uncertainty += weight / sums.weight *
				       balance_at(reader->balance, point).uncertainty;
	}

	double variance = MAX(BURST_VARIANCE_FACTOR * between, trial_variance(&sums));
	const struct calibration pool = {NO_POINT, scale, trial_noise(&sums, variance),
					 uncertainty * sqrt(squared_shares), false};
	g_array_append_val(reader->calibrations, pool);
}

static void read_old_scale(const struct reader *reader, uint32_t module)
{
	const uint64_t *totals = reader->profile->totals;

	if (totals[TOTAL_SCALE_ENTRIES] < FEWEST_SCALE_ENTRIES || !totals[TOTAL_SCALE_WEIGHT])
		return;

	const struct calibration calibration = {
		NO_POINT, (double)totals[TOTAL_SCALE_ENTRIES] / totals[TOTAL_SCALE_WEIGHT],
		OLD_SCALE_NOISE, module ? OLD_SCALE_NOISE : 0, false};
	g_array_append_val(reader->calibrations, calibration);
}

GArray *calibrations_read(const struct profile *profile, const struct paths *paths,
			  const struct balance *balance, uint32_t module)
{
	location_t start = location_make(module, 0),
		   end = module ? start + MAX_ADDRESS : UINT64_MAX;
	size_t reading_count, trial_count;
	const struct counter_reading *readings =
		table_range(&profile->counter_readings, start, end, &reading_count);
	const struct breakpoint_trial *trials =
		table_range(&profile->breakpoint_trials, start, end, &trial_count);
	const struct reader reader = {profile, paths,
				      balance, array_new(struct calibration),
				      trials,  trials ? trials + trial_count : NULL};

	for (size_t i = 0; i < reading_count; i++)
		read_counter(&reader, &readings[i]);
	for (size_t i = 0; i < trial_count; i++)
		read_trials_at_one_place(&reader, &trials[i]);
	pool_trials(&reader);
	read_old_scale(&reader, module);
	return reader.calibrations;
}

static double variance_of(const struct calibration *calibration)
{
	return calibration->noise * calibration->noise + calibration->spread * calibration->spread;
}

/*
 * One round of an iteratively reweighted mean of the scales' logarithms. The more they disagree,
 * the larger the uncertainty of the result.
 */
static struct calibration mean_around(GArray *calibrations, const struct calibration *last)
{
	double precision = 0, sum = 0, squares = 0, least_variance = INFINITY;
	unsigned count = 0;

	array_for_each(const struct calibration, calibration, calibrations) {
		if (calibration->is_left_out)
			continue;

		double distance = last ? log(calibration->scale / last->scale) : 0;
		double influence =
			DEGREES_OF_FREEDOM /
			(DEGREES_OF_FREEDOM * variance_of(calibration) + distance * distance);

		precision += influence;
		sum += influence * log(calibration->scale);
		squares += influence * distance * distance;
		least_variance = MIN(least_variance, variance_of(calibration));
		count++;
	}
	if (count == 0)
		return (struct calibration){NO_POINT, 0, 0, 0, false};

	/* Counters come in groups on one code path, so a dozen are worth no more than a few. */
	double variance = MAX(1 / precision, least_variance / MOST_INDEPENDENT_CALIBRATIONS) +
			  squares / precision / count;

	return (struct calibration){NO_POINT, exp(sum / precision), sqrt(variance), 0, false};
}

bool calibrations_combine(GArray *calibrations, struct calibration *overall)
{
	*overall = mean_around(calibrations, NULL);
	for (int round = 0; round < COMBINING_ROUNDS && overall->scale > 0; round++)
		*overall = mean_around(calibrations, overall);
	return overall->scale > 0;
}

/* The weighted mean of the calibrations that apply to one point, as two sums. */
struct vote {
	double precision, sum; /* `sum` adds up log(scale) times its precision. */
	const struct calibration *last_calibration;
};

struct anchoring {
	const struct profile *profile;
	const struct paths *paths;
	GArray *calls; /* Of struct call_to, sorted by callee. */
	struct vote *votes;
	unsigned calls_left; /* How many more the current calibration may follow. */
};

struct call_to {
	location_t callee;
	const struct step *step;
};

/* Lists the calls that are frequent and well sampled enough to carry an anchor to their caller. */
static GArray *list_calls(const struct paths *paths)
{
	GArray *calls = array_new(struct call_to);

	array_for_each(const struct step, step, paths->steps) {
		const struct point *callee = paths_point(paths, step->to);
		const struct call_to call = {callee->at, step};

		if (step->kind == STEP_CALL && step->samples >= FEWEST_CALLER_SAMPLES &&
		    step->weight >= LEAST_CALLER_SHARE * callee->weight)
			g_array_append_val(calls, call);
	}
	g_array_sort(calls, compare_leading_keys);
	return calls;
}

/*
 * Applies a calibration to a point, and then to that function's main callers. Balancing carries a
 * correction only from callers to callees, so the callers would not get it otherwise.
 */
static void vote_at(struct anchoring *anchoring, const struct calibration *calibration,
		    uint32_t point, double variance, unsigned level)
{
	struct vote *sum = &anchoring->votes[point];
	location_t at = paths_point(anchoring->paths, point)->at;
	const struct symbol *symbol = profile_symbol_at(anchoring->profile, at);

	if (sum->last_calibration == calibration ||
	    variance > MOST_ANCHOR_NOISE * MOST_ANCHOR_NOISE)
		return;
	*sum = (struct vote){sum->precision + 1 / variance,
			     sum->sum + log(calibration->scale) / variance, calibration};
	if (!symbol || level == MOST_CALLER_LEVELS)
		return;

	location_t entry = location_make(location_module(at), symbol->address);

	for (size_t rank = array_rank(anchoring->calls, entry); rank-- > 0;) {
		const struct call_to *call = &g_array_index(anchoring->calls, struct call_to, rank);
		const struct step *step = call->step;
		double samples = paths_point(anchoring->paths, point)->samples;

		if (call->callee != entry || anchoring->calls_left == 0)
			break;
		anchoring->calls_left--;
		/* A call with fewer samples than its callee is tied to it less firmly. */
		vote_at(anchoring, calibration, step->from,
			variance + MAX(1 / step->samples - 1 / samples, 0), level + 1);
	}
}

GArray *calibrations_anchor(GArray *calibrations, const double *scales,
			    const struct profile *profile, const struct paths *paths)
{
	g_autoptr(GArray) calls = list_calls(paths);
	g_autofree struct vote *votes = g_new0(struct vote, paths->points->len);
	struct anchoring anchoring = {profile, paths, calls, votes, 0};
	GArray *anchors = array_new(struct anchor);

	array_for_each(const struct calibration, calibration, calibrations) {
		anchoring.calls_left = MOST_CALLS_FOLLOWED;
		if (calibration->point != NO_POINT)
			vote_at(&anchoring, calibration, calibration->point,
				calibration->noise * calibration->noise, 0);
	}
	for (uint32_t i = 0; i < paths->points->len; i++) {
		if (votes[i].precision == 0)
			continue;

		double factor = exp(votes[i].sum / votes[i].precision) /
				scales[location_module(paths_point(paths, i)->at)];
		const struct anchor anchor = {
			i, CLAMP(factor, 1 / LARGEST_ANCHOR_FACTOR, LARGEST_ANCHOR_FACTOR),
			MAX(1 / sqrt(votes[i].precision), COUNTER_NOISE)};

		g_array_append_val(anchors, anchor);
	}
	return anchors;
}
