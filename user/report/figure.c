#include "report/figure.h"

#include <math.h>
#include <stdio.h>

struct figure figure_among(struct figure figure, double whole)
{
	figure.share = MIN(ratio(figure.count, whole), 1);
	return figure;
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

/*
 * Shows more decimals than usual, as most shares of all calls are tiny but readers still rank them.
 */
static struct short_text small_share_text(double share)
{
	struct short_text result = {"<0.001%"};

	if (share >= 0.001)
		return share_text(share);
	if (share >= 0.00001)
		snprintf(result.text, sizeof(result.text), "%.1g%%", 100 * share);
	return result;
}

struct short_text figure_text(const struct figure *figure)
{
	struct short_text result = {"-"};

	switch (figure->quality) {
	case QUALITY_EXACT:
		return format_count(figure->count);
	case QUALITY_AT_LEAST:
		g_snprintf(result.text, sizeof(result.text), ">=%s",
			   format_count(figure->low).text);
		break;
	case QUALITY_ESTIMATED:
		g_snprintf(result.text, sizeof(result.text), "~%s",
			   format_rounded(figure->count).text);
		break;
	case QUALITY_SHARE:
		return figure_is_unseen(figure) ? (struct short_text){"unseen"}
						: small_share_text(figure->share);
	case QUALITY_NOT_COUNTED:
		break;
	}
	return result;
}

/* Rounds a range's bound outwards to two digits, since more would suggest a false precision. */
static struct short_text bound_text(uint64_t bound, double (*outwards)(double))
{
	double unit = 1;

	while (bound / unit >= 100)
		unit *= 10;
	return format_rounded(outwards(bound / unit) * unit);
}

struct short_text range_text(const struct figure *figure)
{
	struct short_text result = {""};

	if (figure->quality == QUALITY_ESTIMATED && figure->low < figure->high)
		g_snprintf(result.text, sizeof(result.text), "%s-%s",
			   bound_text(figure->low, floor).text,
			   bound_text(figure->high, ceil).text);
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
	bool is_estimated = figure->quality == QUALITY_ESTIMATED;
	json_t *count = figure->quality > QUALITY_SHARE ? count_json(figure_number(figure)) : NULL;
	json_t *share = figure->quality == QUALITY_SHARE ? json_real(figure->share) : NULL;

	return json_pack("{s:o?, s:o*, s:o*, s:s, s:o*, s:o*}", "count", count, "low",
			 is_estimated ? count_json(figure->low) : NULL, "high",
			 is_estimated ? count_json(figure->high) : NULL, "quality",
			 quality_name(figure->quality), "share", share, "records",
			 figure->records ? count_json(figure->records) : NULL);
}

json_t *range_json(struct range range)
{
	return json_pack("{s:f, s:f}", "low", range.low, "high", range.high);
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
