#include "profile/context_tree.h"
#include "profile/file.h"
#include "profile/merge.h"

#include "unit.h"

static uint64_t enter(struct profile *profile, uint64_t parent, location_t site,
		      location_t function, uint64_t entries)
{
	struct context_entry row = {profile_add_context(profile, parent, site, function), entries};

	table_add(&profile->context_entries, &row);
	return row.context;
}

/* main calls serve, which calls itself; `other_first` gives the module another number. */
static struct profile *make_profile(bool other_first)
{
	struct profile *profile = profile_new();

	if (other_first)
		profile_add_module(profile, "00", "/lib/other.so");

	struct module *module = profile_add_module(profile, "abcdef0123456789ab", "/bin/app");
	location_t base = location_make(module->number, 0);

	profile_add_symbol(profile, module, &(struct symbol){0x100, 0x100, "main", "", 0});
	profile_add_symbol(profile, module, &(struct symbol){0x200, 0x100, "_Z5servei", "", 0});
	uint64_t id = enter(profile, CONTEXT_OUTERMOST, LOCATION_UNKNOWN, base + 0x100, 1);
	id = enter(profile, id, base + 0x110, base + 0x200, 10);
	enter(profile, id, base + 0x210, base + 0x200, 100);
	profile_sort(profile);
	return profile;
}

TEST(contexts_merge_whatever_the_module_numbers)
{
	owned(profile) sum = make_profile(false);
	owned(profile) part = make_profile(true);

	assert_true(profile_merge(sum, part, NULL));
	profile_canonicalize(sum);

	g_autoptr(GBytes) bytes = profile_encode(sum);
	owned(profile) read =
		profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), NULL);
	owned(context_tree) tree = context_tree_new(read, NULL);

	assert_int_equal(tree->count, 3);
	assert_int_equal(tree->nodes[0].total_entries, 222);
	assert_int_equal(tree->nodes[2].entries, 200);
	assert_int_equal(tree->nodes[2].depth, 2);
}

TEST(the_outermost_match_is_the_root)
{
	owned(profile) profile = make_profile(false);
	owned(context_tree) tree = context_tree_new(profile, (char *[]){"serve", NULL});

	assert_null(tree->nodes[0].root);
	assert_ptr_equal(tree->nodes[1].root, &tree->nodes[1]);
	assert_ptr_equal(tree->nodes[2].root, &tree->nodes[1]);
}

TEST(any_rows_make_a_forest_that_loses_nothing)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(6);

	for (unsigned round = 0; round < 50; round++) {
		owned(profile) profile = profile_new();
		uint64_t count = g_rand_int_range(random, 1, 3 * MAX_CONTEXT_DEPTH);

		for (uint64_t id = 2; id < count + 2; id++) {
			uint64_t parent = round % 2 ? id - 1 : g_rand_int(random) % (count + 9);

			table_add(&profile->contexts, &(struct context){0, 0, id, parent});
			table_add(&profile->context_entries, &(struct context_entry){id, 1});
		}
		profile_sort(profile);

		owned(context_tree) tree = context_tree_new(profile, NULL);
		assert_int_equal(tree->entries, count);
		context_tree_for_each(node, tree)
			assert_true(node->depth < MAX_CONTEXT_DEPTH &&
				    (!node->parent || node->parent < node));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(contexts_merge_whatever_the_module_numbers),
		cmocka_unit_test(the_outermost_match_is_the_root),
		cmocka_unit_test(any_rows_make_a_forest_that_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
