/*
 * GCC's AutoFDO file, version 2 as GCC 12 reads it: a table of names, then each function's tree.
 * GCC ignores the length that follows each tag.
 */
#include <string.h>

#include "formats/format.h"
#include "formats/samples/build.h"

#define GCOV_DATA_MAGIC 0x67636461
#define AFDO_VERSION 2
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULE_GROUPS 0xae000000
#define HISTOGRAM_OF_CALL_TARGETS 7
#define LINE_OFFSET_SHIFT 16

/* GCC keeps a count in 61 bits, and the top value means "unknown". */
#define MAX_COUNT ((UINT64_C(1) << 61) - 2)

struct writer {
	GString *names, *functions;
	GHashTable *name_numbers;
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

static void put_section(GString *out, uint32_t tag, uint32_t count, const GString *content)
{
	put_u32(out, tag);
	put_u32(out, 0);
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
	}
	return GPOINTER_TO_UINT(number);
}

static void put_line(struct writer *writer, const struct sample_line *line)
{
	g_autoptr(GList) targets = sample_line_ranking(line);
	GString *out = writer->functions;

	put_u32(out, line->place.offset << LINE_OFFSET_SHIFT);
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
		put_u32(out, inlined->call.offset << LINE_OFFSET_SHIFT);
		put_function(writer, inlined);
	}
}

static bool write_gcc_afdo(const struct export_job *job, GString *out, GError **error)
{
	owned(sample_tree) tree = sample_tree_build(job->flow, SAMPLES_FOR_GCC, error);

	if (!tree)
		return false;

	g_autoptr(GList) ranking = sample_tree_ranking(tree);
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GString) functions = g_string_new(NULL);
	g_autoptr(GHashTable) name_numbers = g_hash_table_new(NULL, NULL);
	struct writer writer = {names, functions, name_numbers};

	name_number(&writer, ""); /* To GCC, name 0 is no name. */
	for (GList *item = ranking; item; item = item->next) {
		const struct sample_function *function = item->data;

		put_count(functions, function->entries);
		put_function(&writer, function);
	}
	put_u32(out, GCOV_DATA_MAGIC);
	put_u32(out, AFDO_VERSION);
	put_u32(out, 0);
	put_section(out, TAG_NAMES, g_hash_table_size(name_numbers), names);
	put_section(out, TAG_FUNCTIONS, g_list_length(ranking), functions);
	put_section(out, TAG_MODULE_GROUPS, 0, NULL);
	return true;
}

const struct format gcc_afdo_format = {
	.name = "gcc-afdo",
	.summary = "Counts by source line, for GCC's -fauto-profile",
	.needs_binary = true,
	.write = write_gcc_afdo,
};
