#include "target/history.h"

#include "tracking.h"

struct snapshot {
	uint64_t first_space, last_space;
	GArray *mappings;
};

struct history {
	GArray *snapshots; /* Oldest first, so by rising space. */
	unsigned length_at_trim;
	/* An address range that covers every file that was unloaded. */
	uint64_t vacated_start, vacated_end;
};

static void snapshot_clear(void *snapshot)
{
	g_array_unref(((struct snapshot *)snapshot)->mappings);
}

struct history *history_new(void)
{
	struct history *history = g_new0(struct history, 1);

	history->vacated_start = UINT64_MAX;
	history->snapshots = array_new(struct snapshot);
	g_array_set_clear_func(history->snapshots, snapshot_clear);
	return history;
}

void history_free(struct history *history)
{
	g_array_unref(history->snapshots);
	g_free(history);
}

/* NULL beyond either end. */
static struct snapshot *snapshot_at(const struct history *history, size_t index)
{
	return index < history->snapshots->len
		       ? &g_array_index(history->snapshots, struct snapshot, index)
		       : NULL;
}

static bool is_of(const struct snapshot *snapshot, uint64_t space)
{
	return snapshot && snapshot->first_space == space && snapshot->last_space == space;
}

/* Code that was unmapped before BPF noticed may still have counts in this space. */
static void keep_vanished(GArray *mappings, GArray *earlier)
{
	g_autoptr(GArray) vanished = array_new(struct mapping);

	array_for_each(const struct mapping, old, earlier) {
		size_t rank = array_rank(mappings, old->end - 1);

		if (rank == 0 ||
		    g_array_index(mappings, struct mapping, rank - 1).end <= old->start)
			g_array_append_vals(vanished, old, 1);
	}
	array_for_each(const struct mapping, old, vanished)
		mappings_append(mappings, old);
	g_array_sort(mappings, compare_leading_keys);
}

static bool is_same_code(const struct mapping *a, const struct mapping *b)
{
	return a && b && a->image == b->image && a->bias == b->bias;
}

static void note_vacated(struct history *history, GArray *mappings, GArray *earlier)
{
	array_for_each(const struct mapping, old, earlier) {
		if (!old->image->binary || is_same_code(old, mappings_find(mappings, old->start)))
			continue;
		history->vacated_start = MIN(history->vacated_start, old->start);
		history->vacated_end = MAX(history->vacated_end, old->end);
	}
}

void history_add(struct history *history, uint64_t space_before, uint64_t space_after,
		 GArray *mappings)
{
	struct snapshot snapshot = {space_before, space_after, mappings};
	size_t rank = array_rank(history->snapshots, space_before);
	struct snapshot *before = snapshot_at(history, rank - 1);
	bool is_repeated = space_before == space_after && is_of(before, space_before);

	if (!spaces_share_program(space_before, space_after)) {
		g_array_unref(mappings);
		return;
	}
	if (before && spaces_share_program(before->first_space, space_before))
		note_vacated(history, mappings, before->mappings);
	if (is_repeated) {
		keep_vanished(mappings, before->mappings);
		g_array_remove_index(history->snapshots, --rank);
	}
	g_array_insert_val(history->snapshots, rank, snapshot);
}

static bool is_of_program(const struct snapshot *snapshot, uint64_t space)
{
	return snapshot && spaces_share_program(snapshot->first_space, space);
}

const struct mapping *history_find(const struct history *history, uint64_t space, uint64_t address)
{
	size_t rank = array_rank(history->snapshots, space);
	const struct snapshot *before = snapshot_at(history, rank - 1);
	const struct snapshot *after = snapshot_at(history, rank);

	if (is_of(before, space))
		return mappings_find(before->mappings, address);

	/*
	 * Otherwise the mappings may have changed at any moment in between. Only the executable is
	 * certain then, and a file that was in the same place both before and after.
	 */
	const struct mapping *old =
		is_of_program(before, space) ? mappings_find(before->mappings, address) : NULL;
	const struct mapping *new =
		is_of_program(after, space) ? mappings_find(after->mappings, address) : NULL;

	if (old && old->is_main)
		return old;
	if (new &&new->is_main)
		return new;
	/*
	 * In a range where libraries are loaded and unloaded, another may have been there in
	 * between.
	 */
	if (address >= history->vacated_start && address < history->vacated_end)
		return NULL;
	return is_same_code(old, new) ? old : NULL;
}

void history_inherit(struct history *child, uint64_t space, const struct history *parent,
		     uint64_t parent_space)
{
	const struct snapshot *source =
		snapshot_at(parent, array_rank(parent->snapshots, parent_space) - 1);
	GArray *mappings = mappings_new();

	if (source) {
		array_for_each(const struct mapping, mapping, source->mappings) {
			if (history_find(parent, parent_space, mapping->start))
				mappings_append(mappings, mapping);
		}
	}
	history_add(child, space, space, mappings);
}

GArray *history_latest(const struct history *history)
{
	const struct snapshot *last = snapshot_at(history, history->snapshots->len - 1u);

	return last ? last->mappings : NULL;
}

const struct image *history_executable(const struct history *history)
{
	GArray *mappings = history_latest(history);

	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		if (g_array_index(mappings, struct mapping, i).is_main)
			return g_array_index(mappings, struct mapping, i).image;
	}
	return NULL;
}

uint64_t history_latest_space(const struct history *history)
{
	const struct snapshot *last = snapshot_at(history, history->snapshots->len - 1u);

	return last ? last->last_space : 0;
}

void history_trim(struct history *history)
{
	if (history->length_at_trim > 1)
		g_array_remove_range(history->snapshots, 0, history->length_at_trim - 1);
	history->length_at_trim = history->snapshots->len;
}
