#include "report/figure.h"

#include <stdio.h>

/* Enough to believe samples over a probe that was in place for most of the time. */
#define OVERRULING_RECORDS 100

void tally_add(struct tally *sum, const struct tally *part)
{
	sum->counted = saturating_add(sum->counted, part->counted);
	sum->weight = saturating_add(sum->weight, part->weight);
	sum->records = saturating_add(sum->records, part->records);
}

bool covers_all_captures(uint64_t exact_captures, const struct module *module)
{
	return module && exact_captures > 0 && exact_captures == module->captures;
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

double probed_share(const struct profile *profile, const struct module *module,
		    const struct counted_function *probed)
{
	double lost = lost_ns(profile, module);

	return CLAMP(ratio(probed->probed_ns - lost, module->cpu_ns - lost), 0, 1);
}

struct figure figure_from_samples(const struct tally *tally, const struct basis *basis)
{
	const struct module *module = basis->module;
	double count = tally->weight * profile_scale(basis->profile);

	if (!profile_is_scaled(basis->profile))
		return (struct figure){QUALITY_SHARE, tally->weight,
				       ratio(tally->weight, basis->total_weight), tally->records};
	/* Merged captures that took no samples are taken to be like those that did. */
	if (module && module->sampled_ns > 0 && module->sampled_ns < module->cpu_ns)
		count *=
			ratio(module->cpu_ns - lost_ns(basis->profile, module), module->sampled_ns);
	return (struct figure){QUALITY_ESTIMATED, saturating_round(count), 0, tally->records};
}

/*
 * One chance sample of a cold function stands for thousands of calls that a probe would have seen.
 * So samples win only over a brief probe, or by a margin, as when a function turned hot late.
 */
static bool samples_know_better(const struct figure *sampled, uint64_t counted,
				const struct basis *basis)
{
	if (sampled->records == 0 || sampled->count <= counted)
		return false;
	if (!basis->probed || probed_share(basis->profile, basis->module, basis->probed) < 0.5)
		return true;
	return sampled->records >= OVERRULING_RECORDS && sampled->count / 2 > counted;
}

struct figure figure_from_tally(const struct tally *tally, const struct basis *basis)
{
	if (basis->is_exact)
		return (struct figure){.quality = QUALITY_EXACT, .count = tally->counted};

	struct figure sampled = figure_from_samples(tally, basis);
	bool is_weighted = basis->profile->totals[TOTAL_WEIGHTED_CAPTURES] > 0;

	if (!basis->probed && tally->counted == 0)
		return tally->records ? sampled : (struct figure){.quality = QUALITY_NOT_COUNTED};
	if (samples_know_better(&sampled, tally->counted, basis))
		return sampled;
	return (struct figure){.quality = is_weighted ? QUALITY_ESTIMATED : QUALITY_AT_LEAST,
			       .count = tally->counted};
}

int figure_compare(const struct figure *a, const struct figure *b)
{
	return a->count != b->count ? compare_numbers(b->count, a->count)
				    : compare_numbers(b->quality, a->quality);
}

struct short_text share_text(double share)
{
	struct short_text result = {"<0.1%"};

	if (share == 0 || share >= 0.0005)
		snprintf(result.text, sizeof(result.text), "%.1f%%", 100 * share);
	return result;
}

struct short_text figure_text(const struct figure *figure)
{
	const char *doubt = figure->records && figure->records < FEWEST_FIRM_RECORDS ? "?" : "";
	struct short_text result = {"-"};

	switch (figure->quality) {
	case QUALITY_EXACT:
		return format_count(figure->count);
	case QUALITY_AT_LEAST:
		g_snprintf(result.text, sizeof(result.text), ">=%s",
			   format_count(figure->count).text);
		break;
	case QUALITY_ESTIMATED:
		g_snprintf(result.text, sizeof(result.text), "~%s%s",
			   format_rounded(figure->count).text, doubt);
		break;
	case QUALITY_SHARE:
		g_snprintf(result.text, sizeof(result.text), "%s%s", share_text(figure->share).text,
			   doubt);
		break;
	case QUALITY_NOT_COUNTED:
		break;
	}
	return result;
}

struct short_text rate_text(const struct figure *figure, double rate)
{
	const char *mark = figure->quality == QUALITY_EXACT	 ? ""
			   : figure->quality == QUALITY_AT_LEAST ? ">="
								 : "~";
	struct short_text result;

	g_snprintf(result.text, sizeof(result.text), "%s%s", mark, format_rounded(rate).text);
	return result;
}

const char *quality_name(enum quality quality)
{
	static const char *const names[] = {
		[QUALITY_NOT_COUNTED] = "not_counted",
		[QUALITY_SHARE] = "share",
		[QUALITY_ESTIMATED] = "estimated",
		[QUALITY_AT_LEAST] = "at_least",
		[QUALITY_EXACT] = "exact",
	};

	return names[quality];
}

json_t *figure_json(const struct figure *figure)
{
	json_t *count = figure->quality > QUALITY_SHARE ? count_json(figure->count) : NULL;
	json_t *share = figure->quality == QUALITY_SHARE ? json_real(figure->share) : NULL;

	return json_pack("{s:o?, s:s, s:o*, s:o*}", "count", count, "quality",
			 quality_name(figure->quality), "share", share, "records",
			 figure->records ? count_json(figure->records) : NULL);
}

json_t *count_json(uint64_t count)
{
	return json_integer(MIN(count, INT64_MAX));
}

json_t *text_json(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return json_string_nocheck(valid);
}

json_t *address_json(uint64_t address)
{
	return json_integer(address & MAX_ADDRESS);
}
