/* No machine at hand records branches, so this gives the kernel's side what such hardware would. */
#include <bpf/bpf.h>
#include <glib/gstdio.h>

#include "collect/kernel/drain.h"
#include "collect/samples/source.h"
#include "sampling.h"

#include "recorded_stacks.skel.h"
#include "unit.h"

#define SLOTS 64

/* The kernel's own type, so that the bit fields that the BPF program decodes are checked too. */
#define ENTRY(source, ...) ((struct perf_branch_entry){.from = source, __VA_ARGS__})

static struct recorded_stacks_bpf *bpf;
static struct drain drain;

static int load(void **state G_GNUC_UNUSED)
{
	bpf = recorded_stacks_bpf__open();
	if (!bpf)
		return 1;
	drain_set_size(bpf, SLOTS);
	if (recorded_stacks_bpf__load(bpf) == 0)
		return !drain_init(&drain, bpf->maps.counts, &bpf->bss->count_control, NULL);
	return geteuid() == 0 || g_getenv("CI");
}

static int unload(void **state G_GNUC_UNUSED)
{
	drain_done(&drain);
	recorded_stacks_bpf__destroy(bpf);
	return 0;
}

static void feed(const struct perf_branch_entry *entries, long count)
{
	if (!drain.slots) {
		print_message("needs root\n");
		skip();
	}
	if (count > 0)
		memcpy(&bpf->bss->stack, entries, count * sizeof(*entries));
	bpf->bss->stack_bytes = count > 0 ? count * (long)sizeof(*entries) : count;
	LIBBPF_OPTS(bpf_test_run_opts, options);
	assert_int_equal(bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.count_stack), &options),
			 0);
}

static void keep_branch(const struct count_slot *slot, void *branches)
{
	if (!(slot->key.detail & DETAIL_SAMPLE))
		g_array_append_vals(branches, slot, 1);
}

static int by_source(const void *a, const void *b)
{
	return compare_leading_keys(&((const struct count_slot *)a)->key,
				    &((const struct count_slot *)b)->key);
}

static GArray *drain_branches(uint64_t *lost)
{
	GArray *branches = array_new(struct count_slot);

	*lost = drain_run(&drain, keep_branch, branches);
	g_array_sort(branches, by_source);
	return branches;
}

TEST(a_stack_gives_branches_and_the_runs_between_them)
{
	const struct perf_branch_entry newest_first[] = {
		ENTRY(0x3010, 0x2025, .type = PERF_BR_RET),
		ENTRY(0x2020, 0x3000, .type = PERF_BR_IND_CALL, .mispred = 1),
		ENTRY(0x1000, 0x2000, .type = PERF_BR_COND, .predicted = 1, .cycles = 0xffff),
		ENTRY(0x0800, 0x9000),
	};
	const uint64_t details[] = {
		BRANCH_UNKNOWN,
		BRANCH_CONDITIONAL, /* The entry before it lies ahead: a filter has closed a gap. */
		BRANCH_INDIRECT_CALL | DETAIL_MISPREDICTED | DETAIL_HAS_RUN |
			0x20 << DETAIL_NUMBER_SHIFT,
		BRANCH_RETURN | DETAIL_HAS_RUN | 0x10 << DETAIL_NUMBER_SHIFT,
	};
	uint64_t lost;

	for (int i = 0; i < 3; i++)
		feed(newest_first, 4);

	g_autoptr(GArray) branches = drain_branches(&lost);
	assert_int_equal(branches->len, 4);
	for (unsigned i = 0; i < 4; i++) {
		const struct count_slot *slot = &g_array_index(branches, struct count_slot, i);

		assert_int_equal(slot->key.to, newest_first[3 - i].to);
		assert_int_equal(slot->key.detail, details[i]);
		assert_int_equal(slot->count, 3);
		assert_int_equal(slot->weight, 3 * 1600 / (4 * INSTRUCTIONS_PER_HARDWARE_RECORD));
	}
}

TEST(invalid_entries_are_counted_and_start_no_run)
{
	const struct perf_branch_entry newest_first[] = {
		ENTRY(0x2010, 0x5000, .type = PERF_BR_UNCOND),
		ENTRY(0xffffffff81000000, 0x2000),
		ENTRY(0, 0),
		ENTRY(0x1000, 0x2000, .abort = 1),
		ENTRY(0x1000, 0x2000, .spec = PERF_BR_SPEC_WRONG_PATH),
		ENTRY(0x1000, 0x2000, .type = PERF_BR_SYSCALL),
	};
	uint64_t lost;

	feed(newest_first, 6);
	feed(NULL, 0);
	feed(NULL, -ENOENT);

	g_autoptr(GArray) branches = drain_branches(&lost);
	assert_int_equal(branches->len, 1);
	assert_int_equal(g_array_index(branches, struct count_slot, 0).key.detail, BRANCH_JUMP);
	assert_int_equal(bpf->bss->statistics.invalid_records, 5);
	assert_int_equal(bpf->bss->statistics.samples_without_records, 2);
}

TEST(what_does_not_fit_the_map_is_counted)
{
	struct perf_branch_entry entries[MAX_HARDWARE_RECORDS];
	uint64_t lost;

	for (int stack = 0; stack < 3; stack++) {
		for (int i = 0; i < MAX_HARDWARE_RECORDS; i++)
			entries[i] = ENTRY(0x1000 * (stack + 1) + i, 0x9000);
		feed(entries, MAX_HARDWARE_RECORDS);
	}
	assert_true(drain_is_filling(&drain));

	g_autoptr(GArray) branches = drain_branches(&lost);
	assert_in_range(branches->len, SLOTS - 1, SLOTS);
	/* The three samples themselves either share a slot or are lost too. */
	assert_int_equal(branches->len + lost,
			 3 * MAX_HARDWARE_RECORDS + (branches->len == SLOTS ? 3 : 0));
	assert_false(drain_is_filling(&drain));
}

/* `files` alternates between paths and contents. */
static GArray *sources_with(const char *const *files)
{
	g_autofree char *root = g_dir_make_tmp(NULL, NULL);

	for (; *files; files += 2) {
		g_autofree char *path = g_build_filename(root, files[0], NULL);
		g_autofree char *folder = g_path_get_dirname(path);

		g_mkdir_with_parents(folder, 0700);
		assert_true(g_file_set_contents(path, files[1], -1, NULL));
	}

	GArray *sources = hardware_sources(root);
	assert_true(g_spawn_sync(NULL, (char *[]){"rm", "-r", root, NULL}, NULL,
				 G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL, NULL));
	return sources;
}

TEST(each_kind_of_cpu_gets_its_events)
{
	g_autoptr(GArray) plain = sources_with((const char *[]){NULL});
	g_autoptr(GArray) hybrid = sources_with(
		(const char *[]){"cpu_core/type", "4\n", "cpu_atom/type", "10\n", NULL});
	g_autoptr(GArray) zen3 = sources_with((const char *[]){"cpu/events/branch-brs", "", NULL});
	const struct sample_source *source = (void *)plain->data;

	assert_int_equal(plain->len, 1);
	assert_int_equal(source->events[0].config, PERF_COUNT_HW_CPU_CYCLES);
	assert_true(source->events[0].sample_type & PERF_SAMPLE_BRANCH_STACK);

	source = (void *)hybrid->data;
	assert_int_equal(source->event_count, 2);
	assert_int_equal(source->events[0].config, 4ULL << 32);
	assert_int_equal(source->events[1].config, 10ULL << 32);

	source = &g_array_index(zen3, struct sample_source, zen3->len - 1);
	assert_int_equal(source->events[0].type, PERF_TYPE_RAW);
	assert_int_equal(source->events[0].config, 0xc4);
	assert_int_equal(source->events[0].branch_sample_type,
			 PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_stack_gives_branches_and_the_runs_between_them,
						load, unload),
		cmocka_unit_test_setup_teardown(invalid_entries_are_counted_and_start_no_run, load,
						unload),
		cmocka_unit_test_setup_teardown(what_does_not_fit_the_map_is_counted, load, unload),
		cmocka_unit_test(each_kind_of_cpu_gets_its_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
