#include "estimate/gauges.h"

#include <math.h>

/* In instructions a nanosecond, above any CPU's. More means that the traces there are cut short. */
#define HIGHEST_PACE 40

#define FEWEST_READINGS 8
#define COUNTER_NOISE 0.03

/* Samples that gave no readings may be of other captures, on a machine of another speed. */
#define USUAL_READ_SHARE 0.7
#define UNREAD_DOUBT 0.5

/* What hits cost is known only roughly, the more so the more of a trial's time they took. */
#define TRIAL_NOISE 0.08
#define COLD_CORRECTION_DOUBT 0.45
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
#define FEW_SAMPLES_DOUBT 2.5

/* Profiles of format version 1 hold one scale, which probes on rare functions gave. */
#define FEWEST_SCALE_ENTRIES 1000
#define OLD_SCALE_NOISE 0.3

/* Gauges that are far from the rest, in standard deviations, lose their say (Student's t). */
#define DEGREES_OF_FREEDOM 3
#define COMBINING_ROUNDS 20
#define MOST_INDEPENDENT_GAUGES 2.5

#define MOST_ANCHOR_NOISE 0.3
#define LARGEST_ANCHOR_FACTOR 1e6

/* An anchor holds for a caller that makes this share of the calls, in enough samples. */
#define LEAST_CALLER_SHARE 0.2
#define FEWEST_CALLER_SAMPLES 8
#define MOST_CALLER_LEVELS 16

/* For each gauge. It keeps the time in step with the profile's size, whatever its calls are. */
#define MOST_CALLS_FOLLOWED 256

struct reader {
	const struct profile *profile;
	const struct paths *paths;
	const struct balance *balance;
	GArray *gauges;
	const struct breakpoint_trial *trials, *trials_end;
};

/* Counters of one function share its errors, so only the first has a say in the mean. */
static bool repeats_function(const struct reader *reader, uint32_t point)
{
	const struct symbol *symbol =
		profile_symbol_at(reader->profile, paths_point(reader->paths, point)->at);
	const GArray *gauges = reader->gauges;

	return symbol && gauges->len > 0 &&
	       symbol == profile_symbol_at(
				 reader->profile,
				 paths_point(
					 reader->paths,
					 g_array_index(gauges, struct gauge, gauges->len - 1).point)
					 ->at);
}

static void add_gauge(const struct reader *reader, uint32_t point, double scale, double noise,
		      bool is_in_pool)
{
	const struct correction correction = balance_at(reader->balance, point);
	double chance = FEW_SAMPLES_DOUBT / sqrt(paths_point(reader->paths, point)->samples);
	const struct gauge gauge = {
		.point = point,
		.scale = scale / correction.factor,
		.noise = noise,
		.spread = hypot(correction.doubt + correction.rarity, chance),
		.is_left_out =
			is_in_pool || scale > HIGHEST_PACE || repeats_function(reader, point),
	};

	g_array_append_val(reader->gauges, gauge);
}

/*
 * A counter's rise is exact. Chance comes in only as far as its readings are of other samples than
 * the instruction's weight is: if some were missed, or other instructions add to it too.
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
	double noise =
		hypot(COUNTER_NOISE + UNREAD_DOUBT * MAX(USUAL_READ_SHARE - read_share, 0), chance);

	add_gauge(reader, point, (double)reading->rise / reading->weight, noise, false);
}

struct trial_sums {
	double trials, entries, least_entries, weight, samples;
	double scatter; /* Of single trials around their function's mean. */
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

	return sqrt(variance + pow(TRIAL_NOISE + COLD_CORRECTION_DOUBT * MAX(correction, 0), 2));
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
	add_gauge(reader, point, sums.entries / sums.weight,
		  trial_noise(&sums, trial_variance(&sums)), true);
}

/* One trial of a rare function says next to nothing, so all of them make one gauge. */
static void pool_trials(const struct reader *reader)
{
	struct trial_sums sums = {0};
	double between = 0, doubt = 0, says = 0;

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
		says += pow(weight / sums.weight, 2);
		if (point != NO_POINT)
			doubt += weight / sums.weight * balance_at(reader->balance, point).doubt;
	}

	double variance = MAX(BURST_VARIANCE_FACTOR * between, trial_variance(&sums));
	const struct gauge pool = {NO_POINT, scale, trial_noise(&sums, variance),
				   doubt * sqrt(says), false};
	g_array_append_val(reader->gauges, pool);
}

static void read_old_scale(const struct reader *reader, uint32_t module)
{
	const uint64_t *totals = reader->profile->totals;

	if (totals[TOTAL_SCALE_ENTRIES] < FEWEST_SCALE_ENTRIES || !totals[TOTAL_SCALE_WEIGHT])
		return;

	const struct gauge gauge = {
		NO_POINT, (double)totals[TOTAL_SCALE_ENTRIES] / totals[TOTAL_SCALE_WEIGHT],
		OLD_SCALE_NOISE, module ? OLD_SCALE_NOISE : 0, false};
	g_array_append_val(reader->gauges, gauge);
}

GArray *gauges_read(const struct profile *profile, const struct paths *paths,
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
				      balance, array_new(struct gauge),
				      trials,  trials ? trials + trial_count : NULL};

	for (size_t i = 0; i < reading_count; i++)
		read_counter(&reader, &readings[i]);
	for (size_t i = 0; i < trial_count; i++)
		read_trials_at_one_place(&reader, &trials[i]);
	pool_trials(&reader);
	read_old_scale(&reader, module);
	return reader.gauges;
}

static double variance_of(const struct gauge *gauge)
{
	return gauge->noise * gauge->noise + gauge->spread * gauge->spread;
}

/* One round of a mean of logarithms. Gauges that disagree leave it in more doubt. */
static struct gauge mean_around(GArray *gauges, const struct gauge *last)
{
	double precision = 0, sum = 0, squares = 0, least_variance = INFINITY;
	unsigned count = 0;

	array_for_each(const struct gauge, gauge, gauges) {
		if (gauge->is_left_out)
			continue;

		double distance = last ? log(gauge->scale / last->scale) : 0;
		double say = DEGREES_OF_FREEDOM /
			     (DEGREES_OF_FREEDOM * variance_of(gauge) + distance * distance);

		precision += say;
		sum += say * log(gauge->scale);
		squares += say * distance * distance;
		least_variance = MIN(least_variance, variance_of(gauge));
		count++;
	}
	if (count == 0)
		return (struct gauge){NO_POINT, 0, 0, 0, false};

	/* Counters come in groups on one path, so a dozen may know no more than a few. */
	double variance = MAX(1 / precision, least_variance / MOST_INDEPENDENT_GAUGES) +
			  squares / precision / count;

	return (struct gauge){NO_POINT, exp(sum / precision), sqrt(variance), 0, false};
}

bool gauges_combine(GArray *gauges, struct gauge *overall)
{
	*overall = mean_around(gauges, NULL);
	for (int round = 0; round < COMBINING_ROUNDS && overall->scale > 0; round++)
		*overall = mean_around(gauges, overall);
	return overall->scale > 0;
}

/* What the gauges that reach a point say of it. */
struct claim {
	double precision, sum; /* The second is of logarithms, each times its precision. */
	const struct gauge *last_gauge;
};

struct anchoring {
	const struct profile *profile;
	const struct paths *paths;
	GArray *calls; /* Of struct call_to, by callee. */
	struct claim *claims;
	unsigned calls_left; /* To follow for the current gauge. */
};

struct call_to {
	location_t callee;
	const struct step *step;
};

/* Only those along which an anchor holds. */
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

/* Levels flow from callers to callees, so a gauge reaches its callers only by being put there. */
static void claim(struct anchoring *anchoring, const struct gauge *gauge, uint32_t point,
		  double variance, unsigned level)
{
	struct claim *sum = &anchoring->claims[point];
	location_t at = paths_point(anchoring->paths, point)->at;
	const struct symbol *symbol = profile_symbol_at(anchoring->profile, at);

	if (sum->last_gauge == gauge || variance > MOST_ANCHOR_NOISE * MOST_ANCHOR_NOISE)
		return;
	*sum = (struct claim){sum->precision + 1 / variance,
			      sum->sum + log(gauge->scale) / variance, gauge};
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
		/* Samples that the gauge has and the call lacks tie the two less firmly. */
		claim(anchoring, gauge, step->from,
		      variance + MAX(1 / step->samples - 1 / samples, 0), level + 1);
	}
}

GArray *gauges_anchor(GArray *gauges, const double *scales, const struct profile *profile,
		      const struct paths *paths)
{
	g_autoptr(GArray) calls = list_calls(paths);
	g_autofree struct claim *claims = g_new0(struct claim, paths->points->len);
	struct anchoring anchoring = {profile, paths, calls, claims, 0};
	GArray *anchors = array_new(struct anchor);

	array_for_each(const struct gauge, gauge, gauges) {
		anchoring.calls_left = MOST_CALLS_FOLLOWED;
		if (gauge->point != NO_POINT)
			claim(&anchoring, gauge, gauge->point, gauge->noise * gauge->noise, 0);
	}
	for (uint32_t i = 0; i < paths->points->len; i++) {
		if (claims[i].precision == 0)
			continue;

		double factor = exp(claims[i].sum / claims[i].precision) /
				scales[location_module(paths_point(paths, i)->at)];
		const struct anchor anchor = {
			i, CLAMP(factor, 1 / LARGEST_ANCHOR_FACTOR, LARGEST_ANCHOR_FACTOR),
			MAX(1 / sqrt(claims[i].precision), COUNTER_NOISE)};

		g_array_append_val(anchors, anchor);
	}
	return anchors;
}
