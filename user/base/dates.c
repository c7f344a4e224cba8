/* Each step takes one part out of the text: the time of day, the zone, the weekday, the date. */
#include "base/dates.h"

#include <math.h>
#include <string.h>

#define LONGEST_TEXT 100
#define MINUTE 60
#define HOUR 3600
#define DAY 86400

#define ZONE "(z|utc|gmt|(?:utc|gmt)? ?[-+]\\d\\d?(?::?\\d\\d)?)"

static const char *const months[] = {"january",	 "february", "march",  "april",	    "may",
				     "june",	 "july",     "august", "september", "october",
				     "november", "december", NULL};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
				       "friday", "saturday", "sunday",	  NULL};

struct reading {
	const char *text;
	GString *rest;
	GStrv groups; /* The groups of the last pattern that matched. */
	GTimeZone *zone;
	char *abbreviation; /* Of a zone, such as "cet". */
	bool has_time;
	int hour, minute, second;
	int year, month, day; /* 0 if not given. */
};

static void reading_done(struct reading *reading)
{
	g_string_free(reading->rest, TRUE);
	g_strfreev(reading->groups);
	g_time_zone_unref(reading->zone);
	g_free(reading->abbreviation);
}

static bool take(struct reading *reading, const char *pattern)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int start, end;

	if (!g_regex_match(regex, reading->rest->str, 0, &match))
		return false;
	g_strfreev(reading->groups);
	reading->groups = g_match_info_fetch_all(match);
	g_match_info_fetch_pos(match, 0, &start, &end);
	g_string_insert_c(g_string_erase(reading->rest, start, end - start), start, ' ');
	g_string_set_size(reading->rest, strlen(g_strstrip(reading->rest->str)));
	return true;
}

static const char *group(const struct reading *reading, unsigned number)
{
	return number < g_strv_length(reading->groups) ? reading->groups[number] : "";
}

static int number(const struct reading *reading, unsigned index)
{
	return g_ascii_strtoll(group(reading, index), NULL, 10);
}

/* The position, from 1, of the name that starts with this word. 0 if there is none. */
static int place_among(const char *const *names, const char *word)
{
	for (int i = 0; strlen(word) >= 3 && names[i]; i++) {
		if (g_str_has_prefix(names[i], word))
			return i + 1;
	}
	return 0;
}

static bool take_age(struct reading *reading, double *seconds)
{
	static const struct {
		const char *names;
		double seconds;
	} units[] = {{"ms", 0.001},
		     {"s|secs?|seconds?", 1},
		     {"m|mins?|minutes?", MINUTE},
		     {"h|hrs?|hours?", HOUR},
		     {"d|days?", DAY},
		     {"w|wks?|weeks?", 7 * DAY},
		     {"mo|months?", 30 * DAY},
		     {"y|years?", 365 * DAY}};

	*seconds = 0;
	for (size_t i = G_N_ELEMENTS(units); i-- > 0;) {
		g_autofree char *pattern =
			g_strdup_printf("^(?:-|last |past )?(\\d+\\.?\\d*|\\.\\d+|an? |last |past "
					") *(?:%s)(?![a-z])",
					units[i].names);

		if (take(reading, pattern))
			*seconds += units[i].seconds *
				    (g_ascii_isalpha(*group(reading, 1))
					     ? 1
					     : g_ascii_strtod(group(reading, 1), NULL));
	}
	return *seconds > 0 && take(reading, "^(ago)?$");
}

static bool set_zone(struct reading *reading, const char *text)
{
	const char *offset = strpbrk(text, "-+");
	const char *digits = offset ? offset + 1 : "0";
	int value = g_ascii_strtoll(digits, NULL, 10);
	int minutes = strchr(digits, ':')  ? g_ascii_strtoll(strchr(digits, ':') + 1, NULL, 10)
		      : strlen(digits) > 2 ? value % 100
					   : 0;
	int hours = !strchr(digits, ':') && strlen(digits) > 2 ? value / 100 : value;

	if (hours > 14 || minutes > 59)
		return false;
	g_time_zone_unref(reading->zone);
	reading->zone = g_time_zone_new_offset((offset && *offset == '-' ? -1 : 1) *
					       (hours * HOUR + minutes * MINUTE));
	return true;
}

static bool take_time(struct reading *reading)
{
	if (take(reading, "\\b(?:at )?(noon|midnight)\\b")) {
		reading->hour = group(reading, 1)[0] == 'n' ? 12 : 0;
		return reading->has_time = true;
	}
	/* The groups are the hour, the minute, the second, "a" or "p", the zone and its letters. */
	reading->has_time =
		take(reading, "(?:(?<=\\d)[t_]|\\bat |(?<![\\d:]))(\\d\\d?)(?=:|\\s*[ap]\\.?m\\b)"
			      "(?::(\\d\\d)(?::(\\d\\d)(?:[.,]\\d+)?)?)?(?: *([ap])\\.?m\\b\\.?)?"
			      " *(?:" ZONE "(?![-/.\\w])|([a-z]{2,4}t)\\b)?") ||
		take(reading, "(?<=\\d{8})t(\\d\\d)(\\d\\d)(\\d\\d)?() *" ZONE "?$");
	if (!reading->has_time)
		return true;
	reading->hour = number(reading, 1);
	reading->minute = number(reading, 2);
	reading->second = number(reading, 3);
	if (*group(reading, 4) && (reading->hour < 1 || reading->hour > 12))
		return false;
	if (*group(reading, 4))
		reading->hour = reading->hour % 12 + (*group(reading, 4) == 'p' ? 12 : 0);
	if (place_among(months, group(reading, 6)) || place_among(weekdays, group(reading, 6)))
		g_string_prepend(g_string_prepend_c(reading->rest, ' '), group(reading, 6));
	else if (*group(reading, 6))
		reading->abbreviation = g_strdup(group(reading, 6));
	return !*group(reading, 5) || set_zone(reading, group(reading, 5));
}

/*
 * Takes a time zone from the end of the text, where git prints it, or where it follows a day
 * without a time.
 */
static bool take_last_zone(struct reading *reading)
{
	return !take(reading, " (utc|gmt|[-+]\\d\\d:?\\d\\d)$") ||
	       set_zone(reading, group(reading, 1));
}

static void set_date(struct reading *reading, int year, int month, int day)
{
	reading->year = year && year < 100 ? 2000 + year : year;
	reading->month = month ?: -1;
	reading->day = day;
}

static void set_days_back(struct reading *reading, GDateTime *now, int days)
{
	g_autoptr(GDateTime) then = g_date_time_add_days(now, -days);

	g_date_time_get_ymd(then, &reading->year, &reading->month, &reading->day);
}

static bool refuse(const struct reading *reading, GError **error)
{
	return fail_usage(error,
			  "'%s' is not a date or a duration; write it like 24h, yesterday, "
			  "2026-03-01 or '1 March 14:00'",
			  reading->text);
}

static bool take_numbers_with_year_last(struct reading *reading, GError **error)
{
	int first = number(reading, 1), second = number(reading, 3);
	/* A date with dots, as in 1.3.2026, always has the day first. */
	bool is_day_first = *group(reading, 2) == '.' || first > 12 || first == second;

	set_date(reading, number(reading, 4), is_day_first ? second : first,
		 (is_day_first ? first : second) ?: -1);
	return is_day_first || second > 12 ||
	       fail_usage(error,
			  "in '%s', either number could be the month; write %d-%02d-%02d or "
			  "%d-%02d-%02d",
			  reading->text, reading->year, first, second, reading->year, second,
			  first);
}

#define MONTH "([a-z]{3,9})\\.?"
#define DAY_OF_MONTH "(\\d\\d?)(?:st|nd|rd|th|\\.)?"
#define GAP "[-/ ,]"

static bool take_date(struct reading *reading, GDateTime *now, GError **error)
{
	if (take(reading, "^(?:today)?$"))
		set_days_back(reading, now, 0);
	else if (take(reading, "^yesterday$"))
		set_days_back(reading, now, 1);
	else if (take(reading, "^(\\d{4})[-/. ](\\d\\d?)[-/. ](\\d\\d?)$") ||
		 take(reading, "^(\\d{4})(\\d\\d)(\\d\\d)$"))
		set_date(reading, number(reading, 1), number(reading, 2), number(reading, 3) ?: -1);
	else if (take(reading, "^(\\d{4})[-/](\\d\\d)$"))
		set_date(reading, number(reading, 1), number(reading, 2), 0);
	else if (take(reading, "^(\\d\\d?)([-/.]) ?(\\d\\d?)\\2 ?(\\d{4}|(?<!-)\\d\\d)$"))
		return take_numbers_with_year_last(reading, error);
	else if (take(reading,
		      "^" DAY_OF_MONTH GAP "*(?:of )?" MONTH "(?:" GAP "*(\\d{4}|\\d\\d))?$"))
		set_date(reading, number(reading, 3), place_among(months, group(reading, 2)),
			 number(reading, 1) ?: -1);
	else if (take(reading, "^" MONTH GAP "*(\\d{4})$"))
		set_date(reading, number(reading, 2), place_among(months, group(reading, 1)), 0);
	else if (take(reading, "^" MONTH GAP "*" DAY_OF_MONTH "(?:" GAP "+(\\d{4}))?$"))
		set_date(reading, number(reading, 3), place_among(months, group(reading, 1)),
			 number(reading, 2) ?: -1);
	else
		return refuse(reading, error);
	return true;
}

static bool is_later_in_year(const struct reading *reading, GDateTime *now)
{
	int months_ahead = reading->month - g_date_time_get_month(now);

	return (months_ahead ?: reading->day - g_date_time_get_day_of_month(now)) > 0;
}

/* Beside a date, a weekday adds nothing. Alone, it is the latest such day. */
static bool take_day(struct reading *reading, GDateTime *now, GError **error)
{
	bool has_weekday = take(reading, "^(last )?((?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)[.,]*");
	int weekday = has_weekday ? place_among(weekdays, group(reading, 2)) : 0;
	int back = (g_date_time_get_day_of_week(now) - weekday + 7) % 7;

	if (has_weekday && !weekday)
		return refuse(reading, error);
	if (has_weekday && !reading->rest->len) {
		set_days_back(reading, now, !back && *group(reading, 1) ? 7 : back);
		return true;
	}
	take(reading, " *,$");
	if (!take_date(reading, now, error))
		return false;
	if (!reading->year)
		reading->year = g_date_time_get_year(now) - is_later_in_year(reading, now);
	return true;
}

static bool make_period(const struct reading *reading, struct period *period, GError **error)
{
	g_autoptr(GDateTime) start =
		g_date_time_new(reading->zone, reading->year, reading->month, reading->day ?: 1,
				reading->hour, reading->minute, reading->second);
	g_autoptr(GDateTime) end =
		start ? g_date_time_add_full(start, 0, !reading->day, !!reading->day, 0, 0, 0)
		      : NULL;

	if (!end || (reading->has_time && !reading->day))
		return refuse(reading, error);
	/*
	 * An abbreviation such as CST means different zones in different countries, so only this
	 * machine's own is accepted.
	 */
	if (reading->abbreviation &&
	    g_ascii_strcasecmp(reading->abbreviation, g_date_time_get_timezone_abbreviation(start)))
		return fail_usage(error,
				  "the zone of '%s' is not this machine's; write an offset such as "
				  "+01:00, or UTC",
				  reading->text);
	*period = (struct period){g_date_time_to_unix(start),
				  g_date_time_to_unix(reading->has_time ? start : end)};
	return true;
}

/*
 * Returns the text in lower case, with each run of any kind of space turned into one plain space.
 */
static GString *normalize(const char *text)
{
	/*
	 * The text is validated first, since GLib 2.74 reads past the end of a truncated UTF-8
	 * character.
	 */
	g_autofree char *plain = g_utf8_validate(text, -1, NULL)
					 ? g_utf8_normalize(text, -1, G_NORMALIZE_ALL_COMPOSE)
					 : NULL;
	GString *words = g_string_new(NULL);

	for (const char *at = plain ?: text; *at; at++) {
		if (!g_ascii_isspace(*at))
			g_string_append_c(words, g_ascii_tolower(*at));
		else if (words->len && at[1] && !g_ascii_isspace(at[1]))
			g_string_append_c(words, ' ');
	}
	return words;
}

static bool is_moment(struct period *period, int64_t time)
{
	*period = (struct period){time, time};
	return true;
}

bool parse_date(const char *text, GDateTime *now, struct period *period, GError **error)
{
	__attribute__((cleanup(reading_done))) struct reading reading = {
		text, normalize(text), .zone = g_time_zone_ref(g_date_time_get_timezone(now))};
	g_autofree char *whole = g_strdup(reading.rest->str);
	double age;

	if (!*whole || reading.rest->len > LONGEST_TEXT)
		return refuse(&reading, error);
	if (take(&reading, "^now$"))
		return is_moment(period, g_date_time_to_unix(now));
	if (take(&reading, "^(?:@(\\d{1,11})|(\\d{10}))$"))
		return is_moment(period, g_ascii_strtoll(whole + (*whole == '@'), NULL, 10));
	if (take_age(&reading, &age))
		return is_moment(period, floor(MAX(g_date_time_to_unix(now) - age, 0)));
	g_string_assign(reading.rest, whole);
	if (!take_time(&reading) || !take_last_zone(&reading))
		return refuse(&reading, error);

	g_autoptr(GDateTime) now_there = g_date_time_to_timezone(now, reading.zone);
	return take_day(&reading, now_there, error) && make_period(&reading, period, error);
}

struct short_text format_date(int64_t time)
{
	struct short_text shown = {0};
	struct tm parts;

	if (localtime_r(&(time_t){time}, &parts))
		strftime(shown.text, sizeof(shown.text), "%F %R", &parts);
	return shown;
}
