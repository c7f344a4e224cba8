#include "binary/dwarf/debug_info.h"

#include <dwarf.h>

#include "base/byte_cursor.h"
#include "binary/dwarf/go_sources.h"
#include "binary/dwarf/supplement.h"
#include "binary/dwarf/unit.h"

/* A limit on address ranges, for hostile files. The most heavily inlined code has far fewer. */
#define MAX_RANGES_PER_BYTE 2
#define SPARE_RANGES 65536

struct debug_info {
	struct dwarf_view *view, *supplement;
	const struct go_table *go_table; /* For Go code that has no DWARF; or NULL. */
	struct unit_context context;
	GArray *units; /* Of struct unit. */
	GArray *unit_map;
	struct source_frame frames[MAX_SCOPE_DEPTH];
};

/* libdw's own index needs .debug_aranges, which clang does not write. */
static void index_units(struct debug_info *info)
{
	g_autoptr(GArray) ranges = array_new(struct owned_range);
	struct unit unit = {0};
	Dwarf_CU *cu = NULL;

	while (dwarf_get_units(info->view->dwarf, cu, &cu, NULL, NULL, &unit.die, NULL) == 0) {
		guint range_count = ranges->len;

		if (unit.die.cu)
			unit_collect_ranges(&unit, &info->context, &unit.die, info->units->len,
					    ranges);
		if (ranges->len > range_count)
			g_array_append_val(info->units, unit);
	}
	/* If several units had a copy of an inline function, the linker kept the first. */
	info->unit_map = range_map_new(ranges, FIRST_RANGE_WINS);
}

static void set_up_context(struct debug_info *info, struct binary *binary)
{
	struct unit_context *context = &info->context;

	binary_code_range(binary, &context->code_start, &context->code_end);
	context->ranges_left = SPARE_RANGES + MAX_RANGES_PER_BYTE * binary_file_size(binary);
	for (enum dwarf_section i = 0; info->view && i < SECTION_COUNT; i++)
		context->ranges_left +=
			MAX_RANGES_PER_BYTE * byte_cursor_of(info->view->sections[i]).size;
	context->split_sources = (struct split_sources){.binary = binary, .skeletons = info->view};
	context->paths = g_string_chunk_new(4096);
}

static bool add_supplement(struct debug_info *info, struct binary *holder, GError **error)
{
	owned(supplement) supplement = supplement_find(holder);

	if (!supplement)
		return true;
	if (supplement->file)
		info->supplement = dwarf_view_read(supplement->file->fd, supplement->file->elf,
						   SECTIONS_OF_SOURCES, "", NULL);
	if (!info->supplement || !dwarf_view_begin(info->supplement, holder))
		return fail(error,
			    "part of it is in %s, which is missing or damaged; install that file, "
			    "or give --debug-dir its folder",
			    supplement->name);
	dwarf_setalt(info->view->dwarf, info->supplement->dwarf);
	return true;
}

struct debug_info *debug_info_open(struct binary *binary, GError **error)
{
	owned(debug_info) info = g_new0(struct debug_info, 1);
	struct binary *holder = binary_debug_file(binary) ?: binary;

	info->units = array_new(struct unit);
	g_array_set_clear_func(info->units, (GDestroyNotify)unit_done);
	info->go_table = binary_go_table(binary);
	info->view = dwarf_view_read(binary_fd(holder), binary_elf(holder), SECTIONS_OF_SOURCES, "",
				     error);
	set_up_context(info, binary);
	if (!info->view ||
	    (dwarf_view_begin(info->view, holder) && !add_supplement(info, holder, error))) {
		g_prefix_error(error, "cannot read the debug info of %s: ", binary_path(holder));
		return NULL;
	}
	index_units(info);
	if (info->units->len == 0 && !info->go_table)
		return fail_null(error,
				 "%s has no usable debug info; build it with -g, or give "
				 "--debug-dir the folder of its debug file",
				 binary_path(binary));
	return g_steal_pointer(&info);
}

void debug_info_free(struct debug_info *info)
{
	g_array_unref(info->units);
	g_clear_pointer(&info->unit_map, g_array_unref);
	g_string_chunk_free(info->context.paths);
	g_clear_pointer(&info->context.split_sources.packages, g_ptr_array_unref);
	g_free(info->context.fault);
	dwarf_view_cleanup(&info->view);
	dwarf_view_cleanup(&info->supplement);
	g_free(info);
}

static struct unit *unit_at(struct debug_info *info, uint64_t address)
{
	uint32_t index = range_map_owner(info->unit_map, address);

	return index == NO_OWNER ? NULL : &g_array_index(info->units, struct unit, index);
}

size_t debug_info_frames(struct debug_info *info, uint64_t address,
			 const struct source_frame **frames)
{
	struct unit *unit = unit_at(info, address);

	*frames = info->frames;
	if (unit)
		return unit_frames(unit, &info->context, address, info->frames);
	return info->go_table ? go_frames(info->go_table, address, info->frames) : 0;
}

const char *debug_info_producer(struct debug_info *info, uint64_t address)
{
	struct unit *unit = unit_at(info, address);

	return unit ? unit_text(unit, &info->context, DW_AT_producer) : "";
}

const char *debug_info_unit_name(struct debug_info *info, uint64_t address)
{
	struct unit *unit = unit_at(info, address);

	return unit ? unit_text(unit, &info->context, DW_AT_name) : "";
}

bool debug_info_is_external(struct debug_info *info, uint64_t address)
{
	struct unit *unit = unit_at(info, address);

	return unit && unit_is_external(unit, &info->context, address);
}

const char *debug_info_fault(const struct debug_info *info)
{
	return info->context.fault;
}
