/* What top and the end of a capture show of time in the kernel. */
#include "unit.h"

#include "report/brief.h"
#include "report/live/view.h"

/* A quarter of its time is in `compute`, and the rest in the kernel, entered by `flush`. */
static struct profile *make_profile(void)
{
	struct profile *profile = profile_new();
	struct module *module = profile_add_module(profile, "a1", "/srv/app");

	module->is_main = true;
	profile_add_symbol(profile, module, &(struct symbol){0x100, 16, .name = "compute"});
	profile_add_symbol(profile, module, &(struct symbol){0x200, 16, .name = "flush"});
	table_add(&profile->sampled_times, &(struct sampled_time){location_make(1, 0x104), 1, 100});
	table_add(&profile->kernel_times, &(struct sampled_time){location_make(1, 0x204), 3, 300});
	profile->totals[TOTAL_CAPTURES] = 1;
	profile->totals[TOTAL_CPU_NS] = profile->totals[TOTAL_KERNEL_SAMPLED_CPU_NS] = 400;
	profile->totals[TOTAL_KERNEL_NS] = 300;
	profile_sort(profile);
	return profile;
}

static void expect(const char *text, const char *pattern)
{
	if (!g_regex_match_simple(pattern, text, 0, 0))
		fail_msg("no '%s' in:\n%s", pattern, text);
}

static void expect_functions(const char *text)
{
	expect(text, "User +Kernel .*\n +75.0% .* flush\n +25.0% .* compute\n");
}

TEST(top_shows_kernel_time)
{
	owned(profile) profile = make_profile();
	g_autofree char *text = view_text(&(struct view){.options.limit = 10}, profile,
					  (struct terminal){.width = 100});

	expect(text, "75.0% of that in the kernel");
	expect_functions(text);
}

TEST(the_brief_summary_shows_kernel_time)
{
	owned(profile) profile = make_profile();
	g_autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	report_print_brief(profile, out);
	fclose(out);
	expect(text, "Kernel +75.0% of all CPU time\n +Layout +can touch the 25.0%");
	expect_functions(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(top_shows_kernel_time),
		cmocka_unit_test(the_brief_summary_shows_kernel_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
