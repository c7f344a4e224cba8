#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
	const char *name;
	uint64_t ns;
} time_units[] = {
	{"ms", NS_PER_MS},	     {"s", NS_PER_SECOND},	   {"m", 60 * NS_PER_SECOND},
	{"h", 3600 * NS_PER_SECOND}, {"d", 86400 * NS_PER_SECOND},
};

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now) != 0)
		return 0;
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The plain decimal number that `text` starts with, if `unit` is all that follows; else 0. */
static double number_before(const char *text, const char *unit)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	size_t digits = strspn(trimmed, "0123456789.");
	char *end;
	double number = g_ascii_strtod(trimmed, &end);

	if (end != trimmed + digits || g_ascii_strcasecmp(g_strchug(end), unit) != 0)
		return 0;
	return number;
}

bool parse_duration(const char *text, uint64_t *ns, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(time_units); i++) {
		double value = number_before(text, time_units[i].name) * time_units[i].ns;

		if (value >= 1 && value < (double)INT64_MAX / 2) {
			*ns = round(value);
			return true;
		}
	}
	return fail_usage(error,
			  "'%s' is not a duration; give a number above 0 and a unit, "
			  "as in 500ms, 30s, 5m or 2h",
			  text);
}

bool parse_percent(const char *text, double *fraction, GError **error)
{
	double percent = number_before(text, "%");

	if (percent <= 0)
		return fail_usage(error, "'%s' is not a percentage; write it like 1%% or 0.5%%",
				  text);
	*fraction = percent / 100;
	return true;
}

bool parse_size(const char *text, uint64_t *bytes, GError **error)
{
	for (int power = 1; power <= 4; power++) {
		for (const char *const *end = (const char *[]){"", "B", "iB", NULL}; *end; end++) {
			g_autofree char *unit = g_strdup_printf("%c%s", " KMGT"[power], *end);
			double value = number_before(text, unit) * (UINT64_C(1) << 10 * power);

			if (value >= 1 && value < (double)INT64_MAX / 2) {
				*bytes = value;
				return true;
			}
		}
	}
	return fail_usage(error, "'%s' is not a size; write it like 500M or 4G", text);
}

struct short_text format_count(uint64_t count)
{
	struct short_text result = {0};
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = result.text;

	for (int i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

struct short_text format_rounded(double count)
{
	static const char *const suffixes[] = {"", "k", "M", "G", "T", "P", "E"};
	struct short_text result;
	size_t step = 0;

	for (; count >= 999.5 && step + 1 < G_N_ELEMENTS(suffixes); step++)
		count /= 1000;
	snprintf(result.text, sizeof(result.text), "%.3g%s", count, suffixes[step]);
	return result;
}

struct short_text format_duration(uint64_t ns)
{
	struct short_text result;
	double seconds = (double)ns / NS_PER_SECOND;

	/* From 999.5 on, three digits would be printed as 1e+03. */
	if (ns > 0 && ns < 999.5 * NS_PER_US)
		snprintf(result.text, sizeof(result.text), "%.3g us", (double)ns / NS_PER_US);
	else if (seconds < 1)
		snprintf(result.text, sizeof(result.text), "%.0f ms", seconds * 1000);
	else if (seconds < 120)
		snprintf(result.text, sizeof(result.text), "%.1f s", seconds);
	else if (seconds < 7200)
		snprintf(result.text, sizeof(result.text), "%.1f min", seconds / 60);
	else
		snprintf(result.text, sizeof(result.text), "%.1f h", seconds / 3600);
	return result;
}

struct short_text format_size(uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	struct short_text result;
	double size = bytes;
	size_t step = 0;

	for (; size >= 999.5; step++)
		size /= 1024;
	snprintf(result.text, sizeof(result.text), "%.3g %s", size, units[step]);
	return result;
}
