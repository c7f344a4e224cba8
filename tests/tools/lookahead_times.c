/*
 * lookahead_times PID SECONDS: prints, as JSON, the nanoseconds and the instructions of each trace
 * that a running bpfprof takes. It watches the sampler's own totals, which it finds by their BTF,
 * so it serves for any build. A trace that comes right after another is left out.
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <err.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define POLL_US 1000

enum total {
	SAMPLES,
	INSTRUCTIONS,
	COST,
	INTERRUPT_COST, /* A build that has this counts it in COST too. */
	TOTAL_COUNT
};

static const char *const names[TOTAL_COUNT] = {"samples", "instructions", "cost_ns",
					       "interrupt_cost_ns"};
static const volatile uint64_t *totals[TOTAL_COUNT];

static void find_members(const struct btf *btf, const struct btf_type *type, const char *start)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		for (int total = 0; total < TOTAL_COUNT; total++) {
			if (g_str_equal(btf__name_by_offset(btf, btf_members(type)[i].name_off),
					names[total]))
				totals[total] =
					(const void *)(start + btf_member_bit_offset(type, i) / 8);
		}
	}
}

static void search_map(int map)
{
	struct bpf_map_info info = {0};

	if (bpf_obj_get_info_by_fd(map, &info, &(__u32){sizeof(info)}) != 0 ||
	    !g_str_equal(info.name, "sampler_.bss"))
		return;

	const char *start = mmap(NULL, info.value_size, PROT_READ, MAP_SHARED, map, 0);
	struct btf *btf = btf__load_from_kernel_by_id(info.btf_id);

	if (start == MAP_FAILED || !btf)
		err(1, "cannot read the sampler's variables");

	const struct btf_type *section = btf__type_by_id(btf, info.btf_value_type_id);
	for (int i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = &btf_var_secinfos(section)[i];
		const struct btf_type *variable = btf__type_by_id(btf, place->type);

		if (g_str_equal(btf__name_by_offset(btf, variable->name_off), "statistics"))
			find_members(btf, btf__type_by_id(btf, variable->type),
				     start + place->offset);
	}
	btf__free(btf);
}

static void find_totals(const char *pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%s/fdinfo", pid);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);

	for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
		g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
		const char *field = g_file_get_contents(path, &text, NULL, NULL)
					    ? strstr(text, "map_id:")
					    : NULL;

		if (field)
			search_map(
				bpf_map_get_fd_by_id(strtoul(field + strlen("map_id:"), NULL, 10)));
	}
	if (!totals[SAMPLES] || !totals[INSTRUCTIONS] || !totals[COST])
		errx(1, "process %s has no sampler", pid);
}

struct reading {
	uint64_t of[TOTAL_COUNT];
};

static struct reading take_reading(void)
{
	struct reading reading;

	for (int total = 0; total < TOTAL_COUNT; total++)
		reading.of[total] = totals[total] ? *totals[total] : 0;
	return reading;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: lookahead_times PID SECONDS");
	find_totals(argv[1]);

	gint64 end = g_get_monotonic_time() + strtod(argv[2], NULL) * G_USEC_PER_SEC;
	struct reading settled = take_reading(), last = settled;
	const char *separator = "";

	putchar('[');
	for (; g_get_monotonic_time() < end; g_usleep(POLL_US)) {
		struct reading now = take_reading();

		/*
		 * The totals are used only once they have stopped changing, or a trace could be
		 * half counted.
		 */
		if (memcmp(&now, &last, sizeof(now)) == 0) {
			for (int total = 0; total < TOTAL_COUNT; total++)
				settled.of[total] = now.of[total] - settled.of[total];
			if (settled.of[SAMPLES] == 1) {
				printf("%s[%lu, %lu]", separator,
				       settled.of[COST] - settled.of[INTERRUPT_COST],
				       settled.of[INSTRUCTIONS]);
				separator = ", ";
			}
			settled = now;
		}
		last = now;
	}
	puts("]");
	return 0;
}
