#include "collect/code_lists.h"

#include "base/units.h"
#include "collect/core/collector.h"
#include "collect/core/scan.h"

#define UNUSED_FOR_NS (120 * NS_PER_SECOND)
#define MOST_WAITING_LISTS 4096

struct known_file {
	struct image *image;
	bool is_main;
	uint64_t used_ns;
};

struct code_lists {
	struct shared_state *shared;
	GHashTable *files; /* Of struct known_file, by the number that BPF gives it. */
	GPtrArray *waiting;
};

static void known_file_free(void *file)
{
	image_unref(((struct known_file *)file)->image);
	g_free(file);
}

struct code_lists *code_lists_new(struct shared_state *shared)
{
	struct code_lists *lists = g_new(struct code_lists, 1);

	*lists = (struct code_lists){shared,
				     g_hash_table_new_full(NULL, NULL, NULL, known_file_free),
				     g_ptr_array_new_with_free_func(g_free)};
	return lists;
}

void code_lists_free(struct code_lists *lists)
{
	g_hash_table_unref(lists->files);
	g_ptr_array_unref(lists->waiting);
	g_free(lists);
}

static bool identify(struct code_lists *lists, const struct code_region *region,
		     struct mapping *mapping)
{
	struct known_file *file = g_hash_table_lookup(lists->files, GSIZE_TO_POINTER(region->file));

	if (!file || image_has_changed(file->image))
		return false;
	file->used_ns = clock_ns(CLOCK_MONOTONIC);
	*mapping = (struct mapping){.start = region->start,
				    .end = region->end,
				    .bias = region->start,
				    .image = file->image,
				    .is_main = file->is_main};
	return region->file == FILE_OF_VDSO || image_bias(file->image, region->start, region->end,
							  region->offset, true, &mapping->bias);
}

/*
 * Turns a list into mappings of the process. If some of its files are unknown, it adds nothing and
 * returns false, unless `takes_part` allows a partial result.
 */
static bool explain(struct code_lists *lists, struct member *member, const struct code_list *list,
		    bool takes_part)
{
	g_autoptr(GArray) mappings = mappings_new();
	uint64_t space = list->notice.space;

	for (unsigned i = 0; i < list->notice.code_list.count; i++) {
		struct mapping mapping;

		if (identify(lists, &list->regions[i], &mapping))
			mappings_append(mappings, &mapping);
		else if (!takes_part)
			return false;
	}
	member_add_mappings(member, space, space, g_steal_pointer(&mappings),
			    list->notice.code_list.name);
	collectors_call(member->recording->collectors, see_mappings, member);
	return true;
}

static void learn(struct code_lists *lists, const struct member *member,
		  const struct code_list *list, bool is_prompt)
{
	for (unsigned i = 0; i < list->notice.code_list.count; i++) {
		const struct code_region *region = &list->regions[i];
		const struct mapping *mapping =
			member_find(member, list->notice.space, region->start);

		if (!mapping || mapping->start != region->start || !mapping->image->binary ||
		    mapping->is_copy || g_hash_table_size(lists->files) == MAX_KNOWN_FILES)
			continue;

		const struct known_file file = {image_ref(mapping->image), mapping->is_main,
						clock_ns(CLOCK_MONOTONIC)};
		g_hash_table_insert(lists->files, GSIZE_TO_POINTER(region->file),
				    g_memdup2(&file, sizeof(file)));
		tracker_know_file(lists->shared->tracker, region->file, !is_prompt);
	}
}

void code_lists_add(struct code_lists *lists, struct member *member, const struct code_list *list,
		    bool is_prompt)
{
	if (explain(lists, member, list, false))
		return;
	member->needs_scan = true;
	member_scan_if_due(member);
	learn(lists, member, list, is_prompt);
	if (!explain(lists, member, list, lists->waiting->len == MOST_WAITING_LISTS))
		g_ptr_array_add(lists->waiting,
				g_memdup2(list, offsetof(struct code_list,
							 regions[list->notice.code_list.count])));
}

static gboolean forget_if_unused(void *number, void *value, void *data)
{
	const struct known_file *file = value;
	const struct code_lists *lists = data;

	if (clock_ns(CLOCK_MONOTONIC) - file->used_ns < UNUSED_FOR_NS)
		return false;
	tracker_know_file(lists->shared->tracker, GPOINTER_TO_SIZE(number), false);
	return true;
}

void code_lists_settle(struct code_lists *lists)
{
	pointers_for_each(const struct code_list, list, lists->waiting) {
		struct member *member = member_by_space(lists->shared, list->notice.space);

		if (member)
			explain(lists, member, list, true);
	}
	g_ptr_array_set_size(lists->waiting, 0);
	g_hash_table_foreach_remove(lists->files, forget_if_unused, lists);
}
