/* Reading memory limits, from a made-up /proc and tree of cgroups. */
#include "unit.h"

#include <ftw.h>
#include <stdio.h>

#include "target/cgroup.h"
#include "target/memory.h"

#define PID 7

static char *top;

static void put(const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(top, name, NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(GString) content = g_string_new(text);

	g_string_replace(content, "TOP", top, 0);
	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	assert_true(g_file_set_contents_full(path, content->str, -1, 0, 0600, NULL));
}

static uint64_t spare(void)
{
	return process_spare_memory_in(top, PID);
}

static int make_tree(void **state G_GNUC_UNUSED)
{
	top = g_dir_make_tmp(NULL, NULL);
	put("meminfo", "MemTotal:     9000 kB\nMemAvailable:    1000 kB\n");
	put("self/mountinfo", "36 27 0:32 / TOP rw - tmpfs tmpfs rw\n"
			      "37 36 0:33 / TOP/v\\0402 rw shared:4 - cgroup2 cgroup2 rw\n"
			      "38 36 0:34 /box TOP/v1 rw - cgroup cgroup rw,cpu,memory\n");
	return 0;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
	return remove(path);
}

static int remove_tree(void **state G_GNUC_UNUSED)
{
	g_autofree char *folder = top;

	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TEST(the_tightest_limit_of_version_2_decides)
{
	put("7/cgroup", "0::/a/b:c\n");
	put("v 2/a/b:c/memory.max", "max\n");
	put("v 2/a/b:c/memory.current", "300\n");
	assert_int_equal(spare(), 1024000);
	put("v 2/a/b:c/memory.max", "5000\n");
	assert_int_equal(spare(), 4700);
	put("v 2/a/b:c/memory.stat", "active_file 7\ninactive_file 100\n");
	assert_int_equal(spare(), 4800);
	put("v 2/a/memory.high", "9000\n");
	put("v 2/a/memory.current", "8000\n");
	assert_int_equal(spare(), 1000);
	put("v 2/a/memory.current", "9500\n");
	assert_int_equal(spare(), 0);
}

TEST(a_container_reads_the_hosts_groups_through_process_1)
{
	put("7/cgroup", "0::/pod\n");
	put("1/mountinfo", "37 36 0:33 / /cgroup rw - cgroup2 cgroup2 rw\n");
	put("1/root/cgroup/pod/memory.max", "5000\n");
	assert_int_equal(spare(), 5000);
}

TEST(version_1_is_read_below_the_root_of_its_mount)
{
	put("7/cgroup", "5:pids:/box/other\n4:cpu,memory:/box/app\n0::/\n");
	put("v1/other/memory.limit_in_bytes", "1\n");
	put("v1/app/memory.limit_in_bytes", "9223372036854771712\n");
	assert_int_equal(spare(), 1024000);
	put("v1/memory.limit_in_bytes", "5000\n");
	put("v1/memory.usage_in_bytes", "3000\n");
	put("v1/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
	assert_int_equal(spare(), 2500);
}

TEST(a_group_out_of_sight_leaves_the_machine)
{
	put("v 2/memory.max", "1\n");
	put("v1/memory.limit_in_bytes", "1\n");
	assert_int_equal(spare(), 1024000);
	put("7/cgroup", "4:cpu,memory:/boxes\n0::/../elsewhere\n");
	assert_int_equal(spare(), 1024000);
}

TEST(any_text_parses_to_whole_records)
{
	static const char *const pieces[] = {" - cgroup", "2", " ", "\n", ":", ",", "/", "\\040"};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned records = 0;

	for (int round = 0; round < 2000; round++) {
		g_autoptr(GString) text = g_string_new("");

		for (int i = 0; i < 30; i++)
			g_string_append(text, pieces[g_rand_int(random) % G_N_ELEMENTS(pieces)]);

		g_autoptr(GArray) mounts = cgroup_mounts_parse(text->str);
		g_autoptr(GArray) memberships = cgroup_memberships_parse(text->str);
		array_for_each(const struct cgroup_mount, mount, mounts)
			assert_true(mount->folder && mount->root && mount->controllers);
		array_for_each(const struct cgroup_membership, membership, memberships)
			assert_non_null(strstr(text->str, membership->path));
		records += MIN(mounts->len, memberships->len);
	}
	assert_true(records > 100);
}

int main(void)
{
#define IN_TREE(test) cmocka_unit_test_setup_teardown(test, make_tree, remove_tree)
	const struct CMUnitTest tests[] = {
		IN_TREE(the_tightest_limit_of_version_2_decides),
		IN_TREE(a_container_reads_the_hosts_groups_through_process_1),
		IN_TREE(version_1_is_read_below_the_root_of_its_mount),
		IN_TREE(a_group_out_of_sight_leaves_the_machine),
		cmocka_unit_test(any_text_parses_to_whole_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
