#include "binary/dwarf/debug_info.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "binary/dwarf/linked_files.h"
#include "binary/dwarf/unit.h"

/* Far more than the most heavily inlined code has. */
#define MAX_RANGES_PER_BYTE 2
#define SPARE_RANGES 65536

struct debug_info {
	Dwarf *dwarf;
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

	while (dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &unit.die, NULL) == 0) {
		guint range_count = ranges->len;

		if (unit.die.cu)
			unit_collect_ranges(&info->context, &unit.die, info->units->len, ranges);
		if (ranges->len > range_count)
			g_array_append_val(info->units, unit);
	}
	/* Of the units that each had a copy of an inline function, the linker kept the first. */
	info->unit_map = range_map_new(ranges, FIRST_RANGE_WINS);
}

static void set_up_context(struct unit_context *context, struct binary *binary)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", binary_fd(binary));
	g_autofree char *path = g_file_read_link(link, NULL);
	struct stat status = {0};

	fstat(binary_fd(binary), &status);
	binary_code_range(binary, &context->code_start, &context->code_end);
	context->ranges_left = SPARE_RANGES + MAX_RANGES_PER_BYTE * (uint64_t)status.st_size;
	context->directory = g_path_get_dirname(path ?: "/");
	context->paths = g_string_chunk_new(4096);
}

struct debug_info *debug_info_open(struct binary *binary, GError **error)
{
	owned(debug_info) info = g_new0(struct debug_info, 1);

	set_up_context(&info->context, binary);
	info->units = array_new(struct unit);
	g_array_set_clear_func(info->units, (GDestroyNotify)unit_done);
	info->dwarf = dwarf_begin_elf(binary_debug_elf(binary), DWARF_C_READ, NULL);
	if (info->dwarf && has_whole_strings(info->dwarf)) {
		if (!load_shared_dwarf(info->dwarf, info->context.directory, error)) {
			g_prefix_error(error,
				       "cannot read the debug info of %s: ", binary_path(binary));
			return NULL;
		}
		index_units(info);
	}
	if (info->units->len == 0)
		return fail_null(error,
				 "%s has no usable debug info; build it with -g, "
				 "or install its debug file",
				 binary_path(binary));
	return g_steal_pointer(&info);
}

void debug_info_free(struct debug_info *info)
{
	g_array_unref(info->units);
	g_clear_pointer(&info->unit_map, g_array_unref);
	g_string_chunk_free(info->context.paths);
	g_free(info->context.directory);
	g_free(info->context.fault);
	dwarf_end(info->dwarf);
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
	return unit ? unit_frames(unit, &info->context, address, info->frames) : 0;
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
