#include "estimate/estimator.h"

#include <math.h>

#define TRUSTED_SHARE 0.5
/* Samples overrule a trusted probe only if this many of them show this many times its count. */
#define OVERRULING_SAMPLES 5
#define OVERRULING_FACTOR 2
/* In time that nothing watched, code is taken to be up to this many times as busy, or as idle. */
#define UNWATCHED_FACTOR 3
/* This much counts as all of the time, since a weighted merge rounds each time separately. */
#define WHOLE_SHARE 0.999
#define FAST_INSTRUCTIONS_PER_NS 4

struct estimator {
	const struct profile *profile;
	struct rates *rates;
	double record_weight; /* Of an average branch record. */
};

struct estimator *estimator_new(const struct profile *profile)
{
	struct estimator *estimator = g_new(struct estimator, 1);
	double records = 0, weight = 0;

	table_for_each(const struct sampled_branch, branch, &profile->sampled_branches) {
		records += branch->records;
		weight += branch->weight;
	}
	*estimator = (struct estimator){profile, rates_new(profile), ratio(weight, records)};
	return estimator;
}

void estimator_free(struct estimator *estimator)
{
	rates_free(estimator->rates);
	g_free(estimator);
}

const struct profile *estimator_profile(const struct estimator *estimator)
{
	return estimator->profile;
}

const struct rates *estimator_rates(const struct estimator *estimator)
{
	return estimator->rates;
}

void tally_add(struct tally *sum, const struct tally *part)
{
	sum->counted = saturating_add(sum->counted, part->counted);
	sampled_add(&sum->sampled, &part->sampled);
}

/*
 * In a merge with sampled captures, the CPU time that exact ones lost to their probes. It can be
 * 99% of theirs, and stands for none of the program's work.
 */
static double lost_ns(const struct profile *profile, const struct module *module)
{
	uint64_t unsampled_ns = saturating_subtract(module->cpu_ns, module->sampled_ns);

	return module->sampled_ns ? MIN(profile->totals[TOTAL_PROBE_COST_NS], unsampled_ns) : 0;
}

static const struct module *module_of(const struct profile *profile,
				      const struct counted_function *probed)
{
	return probed ? profile_module(profile, location_module(probed->function)) : NULL;
}

double probed_share(const struct profile *profile, const struct counted_function *probed)
{
	const struct module *module = module_of(profile, probed);

	if (!module)
		return 0;
	if (covers_all_captures(probed->exact_entry_captures, module) ||
	    probed->probed_ns >= module->cpu_ns)
		return 1;

	double lost = lost_ns(profile, module);
	return CLAMP(ratio(probed->probed_ns - lost, module->cpu_ns - lost), 0, 1);
}

bool probe_is_trusted(const struct profile *profile, const struct counted_function *probed)
{
	return probed_share(profile, probed) >= TRUSTED_SHARE;
}

bool probe_has_exact_callers(const struct profile *profile, const struct counted_function *probed)
{
	return probed &&
	       covers_all_captures(probed->exact_caller_captures, module_of(profile, probed));
}

/* The time of merged captures that took no samples, over that of those that did. */
static double unsampled_ratio(const struct profile *profile, const struct module *module)
{
	if (!module || module->sampled_ns >= module->cpu_ns)
		return 0;
	return ratio((module->cpu_ns - module->sampled_ns) - lost_ns(profile, module),
		     module->sampled_ns);
}

uint64_t estimate_count(const struct estimator *estimator, const struct sampled *sampled,
			const struct module *module)
{
	if (sampled->weight == 0)
		return 0;

	double count = sampled->count * (1 + unsampled_ratio(estimator->profile, module));
	return MAX(saturating_round(count), 1);
}

/* Rounds the range outwards, and grades the figure by it. */
static struct figure figure_within(const struct estimator *estimator, uint64_t count,
				   struct range range, enum quality if_too_wide)
{
	bool is_useful = rates_are_measured(estimator->rates) && range_is_useful(range);

	return (struct figure){
		.quality = is_useful ? QUALITY_ESTIMATED : if_too_wide,
		.count = count,
		.low = MIN(saturating_round(floor(range.low)), count),
		.high = MAX(saturating_round(ceil(range.high)), count),
	};
}

/* `counted` is a lower bound from a probe. The sum must hold at least one record. */
static struct figure from_samples(const struct estimator *estimator, const struct sampled *sampled,
				  const struct module *module, uint64_t counted)
{
	double unsampled = unsampled_ratio(estimator->profile, module);
	/* Without a measured rate no count is shown, and figures only rank against each other. */
	struct range range = rates_are_measured(estimator->rates) ? sampled_range(sampled)
								  : sampled_noise(sampled);

	range.low = MAX(range.low * (1 + unsampled / UNWATCHED_FACTOR), counted);
	range.high *= 1 + unsampled * UNWATCHED_FACTOR;

	struct figure figure = figure_within(estimator, estimate_count(estimator, sampled, module),
					     range, QUALITY_SHARE);
	figure.records = sampled->records;
	return figure;
}

struct figure estimate_sampled(const struct estimator *estimator, const struct sampled *sampled,
			       const struct module *module)
{
	if (sampled->records && sampled->weight)
		return from_samples(estimator, sampled, module, 0);

	uint64_t count = estimate_count(estimator, sampled, module);
	return (struct figure){.quality = QUALITY_SHARE, .count = count, .high = count};
}

struct figure estimate_counted(const struct estimator *estimator, uint64_t count, bool is_exact)
{
	bool is_weighted = estimator->profile->totals[TOTAL_WEIGHTED_CAPTURES] > 0;
	enum quality otherwise = is_weighted ? QUALITY_ESTIMATED : QUALITY_AT_LEAST;

	return (struct figure){.quality = is_exact ? QUALITY_EXACT : otherwise,
			       .count = count,
			       .low = count,
			       .high = count};
}

/*
 * One chance sample of a cold function stands for thousands of calls that a probe would have seen.
 * So samples win only over a brief probe, or by a margin, as when a function turned hot late.
 */
static bool samples_know_better(const struct tally *tally, const struct figure *sampled,
				double share)
{
	double count = tally->sampled.count;

	if (sampled->records == 0 || sampled->count <= tally->counted)
		return false;
	if (share < TRUSTED_SHARE || tally->counted == 0)
		return true;
	return count * count >= OVERRULING_SAMPLES * tally->sampled.variance &&
	       sampled->count / OVERRULING_FACTOR > tally->counted &&
	       sampled->low > tally->counted / share;
}

/* The figure that a single sample of the function would have given. */
static struct figure seen_once(const struct estimator *estimator, const struct basis *basis)
{
	const struct sampled_branch once = {.from = basis->probed->function,
					    .records = 1,
					    .weight = saturating_round(estimator->record_weight),
					    .samples = 1};
	struct sampled sampled = sampled_of_branch(estimator->rates, &once);

	return estimate_sampled(estimator, &sampled, basis->module);
}

/*
 * While the probe was away, the function is taken to have run as often as before, but no more often
 * than samples allow, because a probe is often removed during a burst of calls. Samples can miss
 * such a burst, so the range also includes what one sample would have stood for.
 */
static struct figure extrapolate(const struct estimator *estimator, uint64_t counted,
				 const struct figure *sampled, const struct basis *basis,
				 double share)
{
	struct figure missable = seen_once(estimator, basis);
	double steady = ratio(counted * (1 - share), share);
	/* Samples that show no more than a brief probe counted may well be of those very calls. */
	bool is_same_burst =
		share < TRUSTED_SHARE && unsampled_ratio(estimator->profile, basis->module) == 0;
	double rest = MIN(steady, (is_same_burst ? 0 : sampled->count) + missable.count / 2.0);
	struct range range = {counted, MAX(sampled->high, counted + UNWATCHED_FACTOR * rest) +
					       missable.high};
	struct figure figure =
		figure_within(estimator, saturating_add(counted, saturating_round(rest)), range,
			      QUALITY_AT_LEAST);

	figure.low = counted; /* Set again, as a double may have lost its last digits. */
	return figure;
}

struct figure estimate_tally(const struct estimator *estimator, const struct tally *tally,
			     const struct basis *basis)
{
	if (basis->is_exact)
		return estimate_counted(estimator, tally->counted, true);

	struct figure sampled = estimate_sampled(estimator, &tally->sampled, basis->module);
	double share = probed_share(estimator->profile, basis->probed);
	bool was_sampled = basis->module && basis->module->sampled_ns && estimator->record_weight;

	if (!basis->probed && tally->counted == 0)
		return sampled.count ? sampled : (struct figure){.quality = QUALITY_NOT_COUNTED};
	if (samples_know_better(tally, &sampled, share))
		return from_samples(estimator, &tally->sampled, basis->module, tally->counted);
	if (was_sampled && share > 0 && share < WHOLE_SHARE)
		return extrapolate(estimator, tally->counted, &sampled, basis, share);
	return estimate_counted(estimator, tally->counted, false);
}

struct entry_figures estimate_function_entries(const struct estimator *estimator,
					       const struct module *module,
					       const struct counted_function *probed,
					       const struct sampled *all,
					       const struct sampled *external)
{
	struct tally tally = {probed ? probed->entries : 0, *all};
	struct basis basis = {module, probed,
			      probed && covers_all_captures(probed->exact_entry_captures, module)};
	struct entry_figures figures = {.all = estimate_tally(estimator, &tally, &basis)};

	tally = (struct tally){probed ? probed->external_entries : 0, *external};
	basis.is_exact = probe_has_exact_callers(estimator->profile, probed);
	/* If samples saw the entries but no call from outside, there probably was none. */
	figures.external = figures.all.records && tally.counted == 0
				   ? estimate_sampled(estimator, external, module)
				   : estimate_tally(estimator, &tally, &basis);
	/* A chance sample must not make a part outnumber the whole that a probe counted. */
	if (figures.external.records && !figures.all.records)
		figures.external = estimate_counted(estimator, tally.counted, false);
	return figures;
}

double estimate_anywhere(const struct estimator *estimator, double weight)
{
	return weight * rates_overall(estimator->rates).scale;
}

double estimate_anywhere_at_most(const struct estimator *estimator, double weight)
{
	return MAX(estimate_anywhere(estimator, weight), weight * FAST_INSTRUCTIONS_PER_NS);
}

uint64_t estimate_one_record(const struct estimator *estimator)
{
	return saturating_round(estimate_anywhere(estimator, estimator->record_weight));
}
