#include "formats/ctxprof/forest.h"

#include "base/log.h"
#include "base/units.h"

enum section {
	IN_TREES,
	UNHANDLED,
	FLAT,
	SECTION_COUNT
};

/* A row of forest.index, which finds the entry for a call site and a GUID in a list. */
struct index_row {
	uint64_t list, site, guid;
	uint64_t entry;
};

struct forest {
	struct ctxprof_file *file;
	struct table index;
	uint64_t sizes[SECTION_COUNT], calls[SECTION_COUNT];
};

struct forest *forest_new(void)
{
	struct forest *forest = g_new0(struct forest, 1);

	forest->file = g_new0(struct ctxprof_file, 1);
	table_init(&forest->index, sizeof(struct index_row), 3);
	return forest;
}

void forest_free(struct forest *forest)
{
	ctxprof_file_free(forest->file);
	table_done(&forest->index);
	g_free(forest);
}

void forest_export(const struct activations *activations, activation_exporter *export, void *data)
{
	struct activation rest;

	pointers_for_each(const struct activation, activation, activations->all) {
		if (activation_is_root(activation))
			export(data, activation, (struct slot){.is_under_root = true});
	}
	pointers_for_each(struct code, code, activations->program->codes) {
		if (activation_of_rest(code, &rest))
			export(data, &rest, (struct slot){0});
	}
}

static struct ctxprof_entry *add_to_list(struct forest *forest, enum section section,
					 GPtrArray **list, uint32_t site, uint64_t guid,
					 const uint64_t *counters, size_t count)
{
	struct index_row row = {(uintptr_t)list, site, guid, 0};
	const uint64_t *known = table_values(&forest->index, &row);
	struct ctxprof_entry *entry = known ? GSIZE_TO_POINTER(*known) : ctxprof_add_entry(list);

	if (!known) {
		/* LLVM multiplies all counters of a tree by its root_entries. */
		*entry = (struct ctxprof_entry){guid, site, .root_entries = 1, array_new(uint64_t)};
		g_array_set_size(entry->counters, count);
		row.entry = (uintptr_t)entry;
		table_add(&forest->index, &row);
		forest->sizes[section]++;
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t *sum = &g_array_index(entry->counters, uint64_t, i);

		*sum = saturating_add(*sum, counters[i]);
	}
	forest->calls[section] = saturating_add(forest->calls[section], counters[0]);
	return entry;
}

struct slot forest_add(struct forest *forest, struct slot slot, uint64_t guid,
		       const uint64_t *counters, size_t count)
{
	struct slot below = {slot.is_under_root, slot.root, NULL, NO_SITE, slot.depth + 1};

	if (!slot.is_under_root)
		add_to_list(forest, FLAT, &forest->file->flat, 0, guid, counters, count);
	else if (!slot.root)
		below.root = below.caller = add_to_list(forest, IN_TREES, &forest->file->roots, 0,
							guid, counters, count);
	else if (slot.caller && slot.site != NO_SITE && slot.depth < CTXPROF_MAX_DEPTH)
		below.caller = add_to_list(forest, IN_TREES, &slot.caller->callees, slot.site, guid,
					   counters, count);
	else
		add_to_list(forest, UNHANDLED, &slot.root->unhandled, 0, guid, counters, count);
	return below;
}

bool forest_has_roots(const struct forest *forest)
{
	return forest->file->roots;
}

static char *describe(const struct forest *forest, enum section section, const char *noun)
{
	uint64_t size = forest->sizes[section], calls = forest->calls[section];

	return g_strdup_printf("%s %s%s (%s call%s)", format_count(size).text, noun, plural(size),
			       format_count(calls).text, plural(calls));
}

void forest_write(struct forest *forest, GString *out)
{
	g_autofree char *trees = describe(forest, IN_TREES, "context");
	g_autofree char *unhandled = describe(forest, UNHANDLED, "unhandled function");
	g_autofree char *flat = describe(forest, FLAT, "flat profile");
	guint roots = ctxprof_length(forest->file->roots);

	ctxprof_file_write(forest->file, out);
	log_info("%u root%s with %s, %s and %s", roots, plural(roots), trees, unhandled, flat);
}
