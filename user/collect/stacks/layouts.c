#include "collect/stacks/layouts.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "base/text.h"
#include "binary/dwarf/unwind_rows.h"
#include "binary/references.h"
#include "collect/core/collector.h"
#include "profile/context_tree.h"
#include "tracking.h"

struct layouts {
	int pages, code_layouts;
	GHashTable *tables;   /* From an image to a struct code_range with its table filled in. */
	GHashTable *programs; /* From a member to its key among the code layouts. */
	bool has_warned_of_ranges;
};

struct layouts *layouts_new(int pages, int code_layouts)
{
	struct layouts *layouts = g_new(struct layouts, 1);

	*layouts = (struct layouts){
		.pages = pages,
		.code_layouts = code_layouts,
		.tables = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)image_unref, g_free),
		.programs = g_hash_table_new(NULL, NULL),
	};
	return layouts;
}

void layouts_free(struct layouts *layouts)
{
	g_hash_table_unref(layouts->tables);
	g_hash_table_unref(layouts->programs);
	g_free(layouts);
}

struct marking {
	const struct recording *recording;
	const struct image *image;
};

static bool is_counted_by_context(const struct marking *marking, const struct function *function)
{
	bool counts = false;

	collectors_call(marking->recording->collectors, counts_contexts, marking->image, function,
			&counts);
	return counts;
}

static struct function_marks mark_function(const struct function *part, void *data)
{
	const struct marking *marking = data;
	const struct function *function = binary_parent_function(marking->image->binary, part);
	const char *const *roots = (void *)marking->recording->options.roots;
	bool is_counted = is_counted_by_context(marking, function);

	return (struct function_marks){function->address, is_counted,
				       is_counted && roots &&
					       text_symbol_matches(roots, function->name)};
}

/* Returns the number of the last page. */
static uint32_t upload_table(const struct layouts *layouts, uint32_t table,
			     const struct recording *recording, struct image *image)
{
	struct marking marking = {recording, image};
	bool is_probed = is_counted_by_context(&marking, NULL);
	g_autoptr(GArray) rows =
		binary_unwind_rows(image->binary, is_probed ? mark_function : NULL, &marking);

	while (rows->len % ROWS_PER_PAGE != 0)
		g_array_append_val(rows, (struct unwind_row){.address = NO_ROW});
	for (uint32_t page = 0; page < rows->len / ROWS_PER_PAGE; page++) {
		if (bpf_map_update_elem(layouts->pages, &(struct unwind_page_key){table, page},
					&g_array_index(rows, struct unwind_page, page),
					BPF_ANY) != 0) {
			log_warning("stacks will end in %s: all files together may have %d million "
				    "unwinding rules",
				    image->path, MAX_UNWIND_PAGES * ROWS_PER_PAGE / 1000000);
			recording->window->profile->losses[LOSS_UNWINDING_LIMIT]++;
			break;
		}
	}
	return rows->len / ROWS_PER_PAGE - 1;
}

static struct code_range range_of(struct layouts *layouts, const struct recording *recording,
				  const struct mapping *mapping)
{
	struct image *image = mapping->image;
	struct code_range *known = g_hash_table_lookup(layouts->tables, image);
	struct code_range range = {mapping->start, mapping->end, .table = TABLE_OF_GENERATED_CODE};
	uint64_t code_start, code_end;

	if (!image->binary)
		return range;
	if (!known) {
		known = g_new0(struct code_range, 1);
		g_hash_table_insert(layouts->tables, image_ref(image), known);
		known->table = g_hash_table_size(layouts->tables);
		known->last_page = upload_table(layouts, known->table, recording, image);
	}
	binary_code_range(image->binary, &code_start, &code_end);
	range.base = mapping->bias + code_start;
	range.table = known->table;
	range.last_page = known->last_page;
	return range;
}

/* Returns the number of ranges. Neighbours that share a table are merged. */
static unsigned fill_ranges(struct layouts *layouts, const struct member *member, GArray *mappings,
			    struct code_range *ranges)
{
	unsigned count = 0;

	array_for_each(const struct mapping, mapping, mappings) {
		const struct code_range range = range_of(layouts, member->recording, mapping);
		struct code_range *last = &ranges[count ? count - 1 : 0];

		if (count && last->table == range.table && last->base == range.base) {
			last->end = range.end;
		} else if (count < MAX_CODE_RANGES) {
			ranges[count++] = range;
		} else if (!layouts->has_warned_of_ranges) {
			log_warning("process %d has over %d ranges of code; stacks will end in the "
				    "rest",
				    member->pid, MAX_CODE_RANGES);
			member_lose(member, LOSS_UNWINDING_LIMIT);
			layouts->has_warned_of_ranges = true;
		}
	}
	return count;
}

void layouts_describe(struct layouts *layouts, struct member *member)
{
	GArray *mappings = history_latest(member->history);
	g_autofree struct code_layout *layout = g_new0(struct code_layout, 1);

	if (!mappings || member->has_exited)
		return;
	layout->space = history_latest_space(member->history);
	for (unsigned i = fill_ranges(layouts, member, mappings, layout->ranges);
	     i < MAX_CODE_RANGES; i++)
		layout->ranges[i].start = NO_RANGE;
	for (unsigned i = 0; i < MAX_CODE_RANGES && layout->ranges[i].start != NO_RANGE; i++) {
		const struct code_range *range = &layout->ranges[i];

		layout->version =
			context_hash(context_hash(layout->version, range->start), range->end);
		layout->version =
			context_hash(context_hash(layout->version, range->base), range->table);
	}

	uint64_t program = space_program(layout->space);
	if (GPOINTER_TO_SIZE(g_hash_table_lookup(layouts->programs, member)) != program)
		layouts_forget(layouts, member);
	g_hash_table_insert(layouts->programs, member, GSIZE_TO_POINTER(program));
	bpf_map_update_elem(layouts->code_layouts, &program, layout, BPF_ANY);
}

void layouts_forget(struct layouts *layouts, struct member *member)
{
	uint64_t program = GPOINTER_TO_SIZE(g_hash_table_lookup(layouts->programs, member));

	if (g_hash_table_remove(layouts->programs, member))
		bpf_map_delete_elem(layouts->code_layouts, &program);
}
