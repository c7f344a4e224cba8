#include "formats/ctxprof/file.h"

static void free_entry(void *data)
{
	struct ctxprof_entry *entry = data;

	g_clear_pointer(&entry->counters, g_array_unref);
	g_clear_pointer(&entry->unhandled, g_ptr_array_unref);
	g_clear_pointer(&entry->callees, g_ptr_array_unref);
	g_free(entry);
}

void ctxprof_make_list(GPtrArray **list)
{
	if (!*list)
		*list = g_ptr_array_new_with_free_func(free_entry);
}

struct ctxprof_entry *ctxprof_add_entry(GPtrArray **list)
{
	struct ctxprof_entry *entry = g_new0(struct ctxprof_entry, 1);

	ctxprof_make_list(list);
	g_ptr_array_add(*list, entry);
	return entry;
}

int ctxprof_compare_entries(const void *left, const void *right)
{
	const struct ctxprof_entry *a = *(void *const *)left, *b = *(void *const *)right;

	return compare_numbers(a->callsite, b->callsite) ?: compare_numbers(a->guid, b->guid);
}

void ctxprof_file_free(struct ctxprof_file *file)
{
	g_clear_pointer(&file->roots, g_ptr_array_unref);
	g_clear_pointer(&file->flat, g_ptr_array_unref);
	g_free(file);
}
