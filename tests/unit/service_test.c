/* The service's parsers: the configuration, and the paths of windows. */
#include <sys/mman.h>

#include "service/config.h"
#include "service/window_file.h"

#include "unit.h"

#define SEED 1
#define ROUNDS 3000

static char *join_at_random(GRand *random, const char *const *pieces, size_t count)
{
	GString *text = g_string_new(NULL);

	for (int i = g_rand_int_range(random, 0, 12); i > 0; i--)
		g_string_append(text, pieces[g_rand_int_range(random, 0, count)]);
	return g_string_free(text, FALSE);
}

TEST(any_configuration_is_sound_or_refused_with_a_line_that_it_has)
{
	static const char *const pieces[] = {
		"[target a]\n",
		"[daemon]\n",
		"unit=b\n",
		"window=",
		"1m",
		"0",
		"\n",
		"\n",
		"[",
		"]",
		"=",
		":",
		" ",
		"#",
		";",
		"\xff",
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		g_autofree char *text = join_at_random(random, pieces, G_N_ELEMENTS(pieces));
		g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
		owned_fd fd = memfd_create("configuration", 0);
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
		g_autoptr(GError) error = NULL;

		assert_int_equal(write(fd, text, strlen(text)), strlen(text));

		owned(config) config = config_read(path, &error);
		if (config)
			assert_in_range(config->window_ns, NS_PER_SECOND, 86400 * NS_PER_SECOND);
		else
			assert_in_range(strtol(error->message + strlen(path) + 1, NULL, 10), 1,
					g_strv_length(lines));
	}
}

TEST(a_path_gives_back_its_window)
{
	static const char *const pieces[] = {"a", "/",	   "..", "%",  "%2f",
					     "*", "\\x2d", "@",	 "\n", "\xff"};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		g_autofree char *rest = join_at_random(random, pieces, G_N_ELEMENTS(pieces));
		g_autofree char *unit = g_strconcat("u", rest, NULL);
		struct window_file window = {.start = g_rand_int(random), .first = round};

		window.end = window.start + g_rand_int_range(random, 0, 100000);
		window.last = window.first + g_rand_int(random);

		g_autofree char *folder = window_folder(unit, "ab12");
		g_autofree char *name = window_name(&window, NULL);
		g_autofree char *path = g_build_filename("/store", folder, name, NULL);
		struct window_file *parsed = window_file_parse(path);

		assert_non_null(parsed);
		assert_string_equal(parsed->unit, unit);
		assert_true(parsed->start == window.start && parsed->end == window.end);
		assert_true(parsed->first == window.first && parsed->last == window.last);
		window_file_free(parsed);
		assert_null(window_file_parse(rest));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_configuration_is_sound_or_refused_with_a_line_that_it_has),
		cmocka_unit_test(a_path_gives_back_its_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
