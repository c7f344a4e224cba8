#include "binary/dwarf/split_unit.h"

#include "base/byte_cursor.h"
#include "binary/debug_file.h"
#include "binary/dwarf/attribute.h"
#include "binary/dwarf/package.h"
#include "binary/search.h"
#include "binary/state.h"

#define ADDRESS_SIZE 8

/* The header of a table of range lists is two offsets long, and this much more. */
#define RNGLISTS_HEADER_REST 4

struct search {
	const struct split_sources *sources;
	Dwarf_Die *skeleton;
	uint64_t id;
	struct split_unit *unit;
};

/*
 * Adds the unit's part of one of the binary's sections to the view. The skeleton gives its start,
 * in DWARF 5's attribute or in GNU's.
 */
static void borrow_section(const struct search *search, struct dwarf_view *view,
			   enum dwarf_section section, unsigned name, unsigned gnu_name)
{
	GBytes *whole = search->sources->skeletons->sections[section];
	Dwarf_Attribute attribute;
	Dwarf_Word start = 0;

	dwarf_formudata(dwarf_attr(search->skeleton, name, &attribute)
				?: dwarf_attr(search->skeleton, gnu_name, &attribute),
			&start);
	if (start < g_bytes_get_size(whole))
		view->sections[section] =
			g_bytes_new_from_bytes(whole, start, g_bytes_get_size(whole) - start);
}

/* Takes over the view, which may be NULL. Returns whether it has the unit. */
static bool take_view(struct search *search, struct dwarf_view *view)
{
	if (!view)
		return false;

	owned(split_unit) unit = g_new0(struct split_unit, 1);
	Dwarf_CU *cu = NULL;
	uint64_t id;

	unit->view = view;
	borrow_section(search, view, SECTION_ADDR, DW_AT_addr_base, DW_AT_GNU_addr_base);
	borrow_section(search, view, SECTION_RANGES, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base);
	dwarf_lowpc(search->skeleton, &unit->base);
	if (!dwarf_view_begin(view, search->sources->binary))
		return false;
	while (dwarf_get_units(view->dwarf, cu, &cu, NULL, NULL, &unit->die, NULL) == 0) {
		uint8_t type = 0;

		if (dwarf_cu_info(cu, NULL, &type, NULL, NULL, &id, NULL, NULL) == 0 &&
		    type != DW_UT_split_type && id == search->id && unit->die.cu) {
			search->unit = g_steal_pointer(&unit);
			return true;
		}
	}
	return false;
}

static bool take_dwo(int fd, const char *path, void *search)
{
	owned(side_file) file = side_file_new(fd, path);

	return take_view(search,
			 dwarf_view_read(fd, file->elf, SECTIONS_OF_SPLIT_UNITS, ".dwo", NULL));
}

struct split_unit *split_unit_find(struct split_sources *sources, Dwarf_Die *skeleton,
				   GError **error)
{
	struct binary *binary = sources->binary;
	struct search search = {.sources = sources, .skeleton = skeleton};
	const char *name = attribute_own_text(skeleton, DW_AT_dwo_name)
				   ?: attribute_own_text(skeleton, DW_AT_GNU_dwo_name);

	if (!name || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &search.id, NULL, NULL))
		return fail_null(error, "a split unit names no .dwo file; rebuild the binary");
	if (!sources->packages)
		sources->packages = packages_find(binary);
	pointers_for_each(struct package, package, sources->packages) {
		if (take_view(&search, package_unit(package, search.id)))
			return search.unit;
	}

	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *folder = binary_folder(binary_debug_file(binary) ?: binary);
	g_autofree char *built_in =
		g_canonicalize_filename(attribute_own_text(skeleton, DW_AT_comp_dir) ?: "", folder);
	g_autofree char *last_part = g_path_get_basename(name);

	g_ptr_array_add(paths, g_canonicalize_filename(name, built_in));
	g_ptr_array_add(paths, g_canonicalize_filename(name, folder));
	g_ptr_array_add(paths, g_build_filename(folder, last_part, NULL));
	if (search_files(binary->root, paths, take_dwo, &search))
		return search.unit;
	return fail_null(error,
			 "%s is missing or from another build; put it in %s, or give --debug-dir a "
			 "folder with it or with the binary's " PACKAGE_SUFFIX " package",
			 name, built_in);
}

void split_unit_free(struct split_unit *unit)
{
	dwarf_view_free(unit->view);
	g_free(unit);
}

static struct byte_cursor section_at(const struct split_unit *unit, enum dwarf_section section,
				     uint64_t position)
{
	struct byte_cursor bytes = byte_cursor_of(unit->view->sections[section]);

	return byte_cursor_at(&bytes, position);
}

/* The offset of a range list in its section. */
static uint64_t list_position(const struct split_unit *unit, const Dwarf_Attribute *ranges,
			      uint8_t offset_size)
{
	struct byte_cursor value = section_at(unit, SECTION_INFO, 0);

	value.position = ranges->valp - value.data;
	if (ranges->form != DW_FORM_rnglistx)
		return byte_cursor_take(&value, offset_size);

	uint64_t header_size = 2 * offset_size + RNGLISTS_HEADER_REST;
	struct byte_cursor offset =
		section_at(unit, SECTION_RNGLISTS,
			   header_size + offset_size * byte_cursor_leb128(&value, false));

	return header_size + byte_cursor_take(&offset, offset_size);
}

static Dwarf_Addr take_indexed_address(const struct split_unit *unit, struct byte_cursor *list)
{
	struct byte_cursor address =
		section_at(unit, SECTION_ADDR, ADDRESS_SIZE * byte_cursor_leb128(list, false));

	return byte_cursor_take(&address, ADDRESS_SIZE);
}

/*
 * These two read one entry, of DWARF 4 and of 5, and return false at the end of the list. An entry
 * that sets the base leaves the range empty.
 */
static bool take_pair(struct byte_cursor *list, Dwarf_Addr *base, Dwarf_Addr range[2])
{
	uint64_t first = byte_cursor_take(list, ADDRESS_SIZE);
	uint64_t second = byte_cursor_take(list, ADDRESS_SIZE);

	if (first == UINT64_MAX) {
		*base = second;
		return true;
	}
	range[0] = *base + first;
	range[1] = *base + second;
	return first || second;
}

static bool take_entry(const struct split_unit *unit, struct byte_cursor *list, Dwarf_Addr *base,
		       Dwarf_Addr range[2])
{
	switch (byte_cursor_take(list, 1)) {
	case DW_RLE_base_addressx:
		*base = take_indexed_address(unit, list);
		return true;
	case DW_RLE_startx_endx:
		range[0] = take_indexed_address(unit, list);
		range[1] = take_indexed_address(unit, list);
		return true;
	case DW_RLE_startx_length:
		range[0] = take_indexed_address(unit, list);
		range[1] = range[0] + byte_cursor_leb128(list, false);
		return true;
	case DW_RLE_offset_pair:
		range[0] = *base + byte_cursor_leb128(list, false);
		range[1] = *base + byte_cursor_leb128(list, false);
		return true;
	/*
	 * The other kinds hold plain addresses, which need a linker and so cannot be in a .dwo
	 * file.
	 */
	default:
		return false;
	}
}

ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t next,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	Dwarf_Attribute ranges;
	Dwarf_Half version = 0;
	uint8_t offset_size = 0;
	Dwarf_Addr range[2] = {0};

	if (!dwarf_attr(die, DW_AT_ranges, &ranges))
		return next == 0 && dwarf_lowpc(die, start) == 0 && dwarf_highpc(die, end) == 0;
	dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, &offset_size);
	if (next == 0)
		*base = unit->base;

	struct byte_cursor list =
		section_at(unit, version < 5 ? SECTION_RANGES : SECTION_RNGLISTS,
			   next ? (uint64_t)next : list_position(unit, &ranges, offset_size));

	if (!(version < 5 ? take_pair(&list, base, range) : take_entry(unit, &list, base, range)) ||
	    list.overrun)
		return 0;
	*start = range[0];
	*end = range[1];
	return list.position;
}
