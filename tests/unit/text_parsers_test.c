/* The small parsers of text: durations, shares, /proc/PID/maps, units and perf map files. */
#include "base/text.h"
#include "base/units.h"
#include "target/mappings.h"
#include "target/perf_map.h"
#include "target/unit.h"

#include "unit.h"

#define SEED 1
#define ROUNDS 20000

TEST(durations_as_people_type_them)
{
	const char *const same[] = {"90s", "1.5m", "90000ms", " 90S ", "90 s", "90s\r\n"};
	const char *const wrong[] = {"", "90", "s", "-1s", "0s", "nans", "infh", "1e99d", "1m30s"};
	uint64_t ns;

	for (size_t i = 0; i < G_N_ELEMENTS(same); i++) {
		assert_true(parse_duration(same[i], &ns, NULL));
		assert_int_equal(ns, 90 * NS_PER_SECOND);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_false(parse_duration(wrong[i], &ns, NULL));
}

TEST(a_duration_just_below_a_millisecond_has_no_exponent)
{
	assert_string_equal(format_duration(999499).text, "999 us");
	assert_string_equal(format_duration(999500).text, "1 ms");
}

TEST(a_path_in_maps_keeps_its_spaces)
{
	struct maps_line line;

	assert_true(maps_line_parse("400000-401000 r-xp 00002000 fe:00 12   /srv/my app (deleted)",
				    &line));
	assert_true(line.is_executable && line.is_private_read_only);
	assert_int_equal(line.offset, 0x2000);
	assert_string_equal(line.path, "/srv/my app (deleted)");
}

TEST(a_perf_map_may_be_untidy_and_its_later_lines_win)
{
	owned(perf_map) map = perf_map_parse(
		g_strdup("1000 100 old\r\n\r\n  0X1080  1F  new one \r\nrubbish\n2000 10 last"));

	assert_null(perf_map_function_at(map, 0x1000));
	assert_string_equal(perf_map_function_at(map, 0x109e)->name, "new one");
	assert_null(perf_map_function_at(map, 0x109f));
	assert_string_equal(perf_map_function_at(map, 0x2000)->name, "last");
}

TEST(a_unit_is_the_first_group_below_the_slices)
{
	const char *const cases[][3] = {
		{"0::/system.slice/a.service\n", "0::/init.scope\n", "a.service"},
		{"0::/system.slice/system-a.slice/a@b\\x2d.service/child", NULL,
		 "a@b\\x2d.service"},
		{"0::/user.slice/user@0.service/app.slice/a.scope", NULL, "user@0.service"},
		{"0::/system.slice/_cpu.service", NULL, "cpu.service"},
		{"2:cpu:/b.service\n1:name=systemd:/a.service\n0::/", NULL, "a.service"},
		{"1:name=systemd:/\n0::/a.service", NULL, "a.service"},
		{"0::/lxc/1/system.slice/a.service", "0::/lxc/1/init.scope", "a.service"},
		{"0::/docker/1/a.service", "0::/", "none"},
		{"0::/system.slice", NULL, "none"},
		{NULL, NULL, "none"}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *unit = unit_of_cgroups(cases[i][0], cases[i][1]);

		assert_string_equal(unit ?: "none", cases[i][2]);
	}
}

static char *random_text(GRand *random)
{
	static const char alphabet[] = "0011f8 \n\n-.%msrxp/e\x1b\xff\xe2\x80\xae";
	char *text = g_malloc0(64);

	for (int i = g_rand_int_range(random, 0, 63); i-- > 0;)
		text[i] = alphabet[g_rand_int_range(random, 0, sizeof(alphabet) - 1)];
	return text;
}

TEST(any_text_gives_a_sound_result)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		g_autofree char *text = random_text(random), *printable = text_printable(text);
		owned(perf_map) map = perf_map_parse(g_strdup(text));
		struct maps_line line;
		uint64_t ns, end = 0;
		double share;

		assert_true(g_utf8_validate(printable, -1, NULL) && !strpbrk(printable, "\n\x1b"));
		assert_true(!parse_duration(text, &ns, NULL) || ns > 0);
		assert_true(!parse_percent(text, &share, NULL) || share >= 0);
		assert_true(!maps_line_parse(text, &line) || line.path <= text + strlen(text));
		array_for_each(const struct function, function, map->functions) {
			assert_true(function->address >= end && function->size > 0 &&
				    *function->name);
			end = function->address + function->size;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_as_people_type_them),
		cmocka_unit_test(a_duration_just_below_a_millisecond_has_no_exponent),
		cmocka_unit_test(a_path_in_maps_keeps_its_spaces),
		cmocka_unit_test(a_perf_map_may_be_untidy_and_its_later_lines_win),
		cmocka_unit_test(a_unit_is_the_first_group_below_the_slices),
		cmocka_unit_test(any_text_gives_a_sound_result),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
