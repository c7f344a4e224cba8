/*
 * GCC's AutoFDO file: a table of names, then each function's tree. GCC ignores the length that
 * follows each tag. GCC 12 to 15 read only version 2. GCC 16 reads only version 3, which adds a
 * summary of the counts, source files and time stamps.
 */
#include <string.h>

#include "formats/format.h"
#include "formats/samples/build.h"

#define GCOV_DATA_MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULE_GROUPS 0xae000000
#define HISTOGRAM_OF_CALL_TARGETS 7
#define LINE_OFFSET_SHIFT 16
#define DISCRIMINATOR_MASK 0xffff
#define ANY_SOURCE_FILE UINT32_MAX
#define MILLION 1e6
#define FIRST_GCC 12

/* GCC keeps a count in 61 bits, and the top value means "unknown". */
#define MAX_COUNT ((UINT64_C(1) << 61) - 2)

struct writer {
	GString *names, *functions;
	GHashTable *name_numbers;
	GArray *counts; /* The count of every line, for the summary. */
	bool is_version_3;
};

struct settings {
	char *gcc;
};

static const struct format_flag flags[] = {
	{"gcc", FLAG_TEXT, offsetof(struct settings, gcc),
	 "The GCC that will read it, as in 16 (default: the one that built the binary)", "VERSION"},
	{0},
};

static void put_u32(GString *out, uint32_t value)
{
	value = GUINT32_TO_LE(value);
	g_string_append_len(out, (const char *)&value, sizeof(value));
}

static void put_count(GString *out, uint64_t count)
{
	count = GUINT64_TO_LE(MIN(count, MAX_COUNT));
	g_string_append_len(out, (const char *)&count, sizeof(count));
}

static void put_tag(GString *out, uint32_t tag)
{
	put_u32(out, tag);
	put_u32(out, 0);
}

static void put_list(GString *out, uint32_t count, const GString *content)
{
	put_u32(out, count);
	if (content)
		g_string_append_len(out, content->str, content->len);
}

static uint32_t name_number(struct writer *writer, const char *name)
{
	void *number;

	if (!g_hash_table_lookup_extended(writer->name_numbers, name, NULL, &number)) {
		number = GUINT_TO_POINTER(g_hash_table_size(writer->name_numbers));
		g_hash_table_insert(writer->name_numbers, (char *)name, number);
		put_u32(writer->names, strlen(name) + 1);
		g_string_append_len(writer->names, name, strlen(name) + 1);
		if (writer->is_version_3)
			put_u32(writer->names, ANY_SOURCE_FILE);
	}
	return GPOINTER_TO_UINT(number);
}

static void put_place(GString *out, struct sample_place place)
{
	put_u32(out,
		place.offset << LINE_OFFSET_SHIFT | (place.discriminator & DISCRIMINATOR_MASK));
}

static void put_line(struct writer *writer, const struct sample_line *line)
{
	g_autoptr(GList) targets = sample_line_ranking(line);
	GString *out = writer->functions;

	g_array_append_vals(writer->counts, &line->count, 1);
	put_place(out, line->place);
	put_u32(out, g_list_length(targets));
	put_count(out, line->count);
	for (GList *item = targets; item; item = item->next) {
		const struct sample_target *target = item->data;

		put_u32(out, HISTOGRAM_OF_CALL_TARGETS);
		put_count(out, name_number(writer, target->name));
		put_count(out, target->count);
	}
}

static void put_function(struct writer *writer, const struct sample_function *function)
{
	GString *out = writer->functions;

	put_u32(out, name_number(writer, function->name));
	put_u32(out, g_tree_nnodes(function->lines));
	put_u32(out, g_tree_nnodes(function->inlined));
	sample_for_each(struct sample_line, line, function->lines)
		put_line(writer, line);
	sample_for_each(struct sample_function, inlined, function->inlined) {
		put_place(out, inlined->call);
		put_function(writer, inlined);
	}
}

/*
 * The summary says, for each share of all counts, the lowest count that is needed to cover it. GCC
 * takes its threshold for hot code from that.
 */
static void put_summary(GString *out, GArray *counts, GList *functions)
{
	/* The shares are in millionths, and GCC accepts only this list. */
	static const uint32_t shares[] = {10000,  100000, 200000, 300000, 400000, 500000,
					  600000, 700000, 800000, 900000, 950000, 990000,
					  999000, 999900, 999990, 999999};
	uint64_t total = 0, most_entries = 0, covered = 0, least = 0;
	unsigned left = counts->len;

	g_array_sort(counts, compare_leading_keys);
	array_for_each(const uint64_t, count, counts)
		add_to(&total, *count);
	for (GList *item = functions; item; item = item->next)
		most_entries = MAX(most_entries, ((struct sample_function *)item->data)->entries);
	put_u32(out, TAG_SUMMARY);
	put_count(out, total);
	put_count(out, left ? g_array_index(counts, uint64_t, left - 1) : 0);
	put_count(out, most_entries);
	put_count(out, counts->len);
	put_count(out, g_list_length(functions));
	put_count(out, G_N_ELEMENTS(shares));
	for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
		while (left && (covered < total * (shares[i] / MILLION) ||
				g_array_index(counts, uint64_t, left - 1) == least)) {
			least = g_array_index(counts, uint64_t, --left);
			add_to(&covered, least);
		}
		put_u32(out, shares[i]);
		put_count(out, least);
		put_count(out, counts->len - left);
	}
}

static bool choose_gcc(const struct export_job *job, unsigned *version, GError **error)
{
	const struct settings *settings = job->settings;
	char *end;

	if (!settings->gcc) {
		*version = sample_gcc_version(job->flow);
		*version = MAX(*version, FIRST_GCC);
		return true;
	}

	uint64_t number = g_ascii_strtoull(g_strstrip(settings->gcc), &end, 10);
	*version = number;
	return (number >= FIRST_GCC && number == *version && strchr(".", *end)) ||
	       fail_usage(error,
			  "--gcc takes a version from %d on, as 'gcc -dumpversion' prints it",
			  FIRST_GCC);
}

static bool write_gcc_afdo(const struct export_job *job, GString *out, GError **error)
{
	unsigned gcc;
	owned(sample_tree) tree =
		choose_gcc(job, &gcc, error) ? sample_tree_build(job->flow, gcc, error) : NULL;

	if (!tree)
		return false;

	g_autoptr(GList) ranking = sample_tree_ranking(tree);
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GString) functions = g_string_new(NULL);
	g_autoptr(GHashTable) name_numbers = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) counts = array_new(uint64_t);
	struct writer writer = {names, functions, name_numbers, counts,
				gcc >= FIRST_GCC_WITH_AFDO_3};

	name_number(&writer, ""); /* GCC takes name number 0 for a missing name. */
	for (GList *item = ranking; item; item = item->next) {
		const struct sample_function *function = item->data;

		put_count(functions, function->entries);
		if (writer.is_version_3)
			put_count(functions, 0); /* We do not know when the function first ran. */
		put_function(&writer, function);
	}
	put_u32(out, GCOV_DATA_MAGIC);
	put_u32(out, writer.is_version_3 ? 3 : 2);
	put_u32(out, 0);
	if (writer.is_version_3)
		put_summary(out, counts, ranking);
	put_tag(out, TAG_NAMES);
	if (writer.is_version_3)
		put_list(out, 0, NULL); /* The list of source files is empty. */
	put_list(out, g_hash_table_size(name_numbers), names);
	put_tag(out, TAG_FUNCTIONS);
	put_list(out, g_list_length(ranking), functions);
	put_tag(out, TAG_MODULE_GROUPS);
	put_list(out, 0, NULL);
	return true;
}

static void explain_use(G_GNUC_UNUSED const struct export_job *job, const char *path)
{
	export_suggest("build again as before, with -fauto-profile=", path);
}

const struct format gcc_afdo_format = {
	.name = "gcc-afdo",
	.summary = "Counts by source line, for GCC's -fauto-profile",
	.flags = flags,
	.settings_size = sizeof(struct settings),
	.needs_binary = true,
	.write = write_gcc_afdo,
	.explain_use = explain_use,
};
