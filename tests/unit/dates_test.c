/* Dates as people type them. */
#include "base/dates.h"

#include <string.h>

#include "unit.h"

#define SEED 1
#define ROUNDS 1000

/* A Tuesday, in a zone whose summer time starts on the 29th. */
static GDateTime *make_now(void)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("CET-1CEST,M3.5.0,M10.5.0/3");

	return g_date_time_new(zone, 2026, 3, 31, 12, 0, 0);
}

static int64_t seconds(const char *iso8601)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(iso8601, NULL);

	return g_date_time_to_unix(time);
}

/* `texts` are separated by "|". Without an end, they are moments. */
static void check(const char *start, const char *end, const char *texts)
{
	g_autoptr(GDateTime) now = make_now();
	g_auto(GStrv) all = g_strsplit(texts, "|", -1);

	for (char **text = all; *text; text++) {
		g_autoptr(GError) error = NULL;
		struct period period;

		if (!parse_date(*text, now, &period, &error))
			fail_msg("%s", error->message);
		else if (period.start != seconds(start) || period.end != seconds(end ?: start))
			fail_msg("'%s' is %s", *text, format_date(period.start).text);
	}
}

TEST(a_day_lasts_from_local_midnight_to_the_next)
{
	check("2026-03-25T00:00:00+01", "2026-03-26T00:00:00+01",
	      "2026-03-25| 2026/3/25\r\n|2026.03.25|20260325|25.3.2026|25. 3. "
	      "26|25/03/2026|3/25/26|"
	      "25-03-2026|25 March 2026|25-MAR-26|25th of march|March 25, 2026|mar. 25th|25mar2026|"
	      "Wednesday|last wed|Wed, 25 Mar 2026|25\xc2\xa0March");
	check("2026-03-29T00:00:00+01", "2026-03-30T00:00:00+02", "sunday");
	check("2026-03-30T00:00:00+02", "2026-03-31T00:00:00+02", "Yesterday");
	check("2026-03-31T00:00:00+02", "2026-04-01T00:00:00+02", "today|tuesday");
	check("2026-03-24T00:00:00+01", "2026-03-25T00:00:00+01", "last tuesday");
	check("2025-12-24T00:00:00+01", "2025-12-25T00:00:00+01", "dec 24");
	check("2026-03-25T00:00:00Z", "2026-03-26T00:00:00Z", "2026-03-25 UTC");
	check("2026-02-01T00:00:00+01", "2026-03-01T00:00:00+01", "2026-02|February 2026");
}

TEST(a_time_is_a_moment)
{
	check("2026-03-25T14:00:00+01", NULL,
	      "2026-03-25 14:00|2026-03-25T14:00:00|2026-03-25T13:00:00.250Z|20260325T130000Z|"
	      "2026-03-25 08:00 -05:00|2026-03-25T18:30+0530|2026-03-25 13:00 UTC|25 March 2pm|"
	      "3/25/2026, 2:00 PM|wed at 2 p.m.|14:00 wednesday|Wed Mar 25 14:00:00 CET 2026|"
	      "Wed, 25 Mar 2026 13:00:00 GMT|Wed Mar 25 15:00:00 2026 "
	      "+0200|@1774443600|1774443600");
	check("2026-03-31T12:00:00+02", NULL, "now|noon|12pm|12:00");
	check("2026-03-31T00:00:00+02", NULL, "midnight|12am");
	check("2026-03-28T09:00:00+01", NULL, "9:00 sat");
}

TEST(a_duration_counts_back_from_now)
{
	check("2026-03-24T10:00:00Z", NULL, "7d|168H|1w|1 week ago|a week ago|last week|-7 days");
	check("2026-03-31T08:30:00Z", NULL, "90m|1.5h|1h30m|1 hour 30 minutes ago|5400000ms");
}

TEST(what_is_unclear_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{"01/02/2026", "write 2026-01-02 or 2026-02-01"},
		{"2026-03-25 14:00 EST", "write an offset"},
		{"", "not a date"},
		{"7", "not a date"},
		{"2026-02-30", "not a date"},
		{"2026-03-00", "not a date"},
		{"26-03-25", "not a date"},
		{"today 25:00", "not a date"},
		{"13pm", "not a date"},
		{"1 smarch", "not a date"},
		{"1 march \xf0", "not a date"},
		{"2026-03 14:00", "not a date"},
		{"2 days hence", "not a date"},
	};
	g_autoptr(GDateTime) now = make_now();
	struct period period;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		if (parse_date(cases[i][0], now, &period, &error) ||
		    !strstr(error->message, cases[i][1]))
			fail_msg("'%s': %s", cases[i][0], error ? error->message : "accepted");
	}
}

TEST(any_text_gives_a_period_or_an_error)
{
	static const char *const pieces[] = {"2026", "3",  "99999999999", "0",	 "-", "/",    ":",
					     " ",    "pm", "mar",	  "mon", "d", "\xff", "T",
					     "+",    "12", "utc",	  ".",	 "@"};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	g_autoptr(GDateTime) now = make_now();

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		g_autoptr(GError) error = NULL;
		struct period period;

		for (int i = g_rand_int_range(random, 1, 7); i > 0; i--)
			g_string_append(text,
					pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
		assert_true(parse_date(text->str, now, &period, &error) ? period.start <= period.end
									: error != NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_day_lasts_from_local_midnight_to_the_next),
		cmocka_unit_test(a_time_is_a_moment),
		cmocka_unit_test(a_duration_counts_back_from_now),
		cmocka_unit_test(what_is_unclear_is_refused_with_its_cause),
		cmocka_unit_test(any_text_gives_a_period_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
