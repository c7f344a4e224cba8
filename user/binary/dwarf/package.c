#include "binary/dwarf/package.h"

#include "base/byte_cursor.h"
#include "binary/debug_file.h"
#include "binary/search.h"
#include "binary/section_content.h"
#include "binary/state.h"

#define MAX_PACKAGES 64
#define MAX_COLUMNS 16

/* The section that a column of the index describes (DW_SECT_*). */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8, /* In version 2 this means macros, and there are no range lists. */
};

/* A hash table from ids to rows, then a row of kinds, and the rows of offsets and of sizes. */
struct index {
	uint64_t version, columns, units, slots;
	struct byte_cursor ids, rows, kinds, offsets, sizes;
};

static bool read_index(GBytes *section, struct index *index)
{
	struct byte_cursor bytes = byte_cursor_of(section);

	index->version = byte_cursor_take(&bytes, 4);
	index->columns = byte_cursor_take(&bytes, 4);
	index->units = byte_cursor_take(&bytes, 4);
	index->slots = byte_cursor_take(&bytes, 4);
	index->ids = byte_cursor_slice(&bytes, 8 * index->slots);
	index->rows = byte_cursor_slice(&bytes, 4 * index->slots);
	index->kinds = byte_cursor_slice(&bytes, 4 * index->columns);
	index->offsets = byte_cursor_slice(&bytes, 4 * index->columns * index->units);
	index->sizes = byte_cursor_slice(&bytes, 4 * index->columns * index->units);
	return !bytes.overrun && (index->version == 2 || index->version == 5) &&
	       index->columns <= MAX_COLUMNS;
}

static void package_free(void *data)
{
	struct package *package = data;

	dwarf_view_cleanup(&package->whole);
	g_hash_table_unref(package->rows);
	g_bytes_unref(package->index);
	side_file_free(package->file);
	g_free(package);
}

static bool add_package(int fd, const char *path, void *packages)
{
	owned(side_file) file = side_file_new(fd, path);
	g_autoptr(GBytes) section = section_content(
		fd, file->elf, debug_section_named(file->elf, ".debug_cu_index"), NULL);
	struct index index;

	if (!read_index(section, &index))
		return false;

	struct package *package = g_new(struct package, 1);
	*package = (struct package){.file = g_steal_pointer(&file),
				    .index = g_steal_pointer(&section),
				    .rows = g_hash_table_new(NULL, NULL)};
	for (uint64_t slot = 0; slot < index.slots; slot++) {
		uint64_t id = byte_cursor_take(&index.ids, 8);
		uint64_t row = byte_cursor_take(&index.rows, 4);

		if (row >= 1 && row <= index.units)
			g_hash_table_insert(package->rows, GSIZE_TO_POINTER(id),
					    GSIZE_TO_POINTER(row));
	}
	g_ptr_array_add(packages, package);
	return ((GPtrArray *)packages)->len == MAX_PACKAGES;
}

static void add_paths(GPtrArray *paths, struct binary *file, const char *id)
{
	g_autofree char *folder = binary_folder(file);
	g_autofree char *name = g_path_get_basename(file->path);

	g_ptr_array_add(paths, g_strdup_printf("%s/%s" PACKAGE_SUFFIX, folder, name));
	if (g_str_has_suffix(name, DEBUG_SUFFIX))
		g_ptr_array_add(paths,
				g_strdup_printf("%s/%.*s" PACKAGE_SUFFIX, folder,
						(int)(strlen(name) - strlen(DEBUG_SUFFIX)), name));
	debug_paths_add_id(paths, folder, id, PACKAGE_SUFFIX);
}

GPtrArray *packages_find(struct binary *binary)
{
	GPtrArray *packages = g_ptr_array_new_with_free_func(package_free);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	add_paths(paths, binary, binary_id(binary));
	if (binary_debug_file(binary))
		add_paths(paths, binary_debug_file(binary), binary_id(binary));
	search_files(binary->root, paths, add_package, packages);
	return packages;
}

bool package_has_unit(const struct package *package, uint64_t id)
{
	return g_hash_table_contains(package->rows, GSIZE_TO_POINTER(id));
}

/* Returns SECTION_COUNT for a section that is not needed. */
static enum dwarf_section section_of_column(uint64_t kind, uint64_t version)
{
	switch (kind) {
	case COLUMN_INFO:
		return SECTION_INFO;
	case COLUMN_ABBREV:
		return SECTION_ABBREV;
	case COLUMN_STR_OFFSETS:
		return SECTION_STR_OFFSETS;
	default:
		return kind == COLUMN_RNGLISTS && version == 5 ? SECTION_RNGLISTS : SECTION_COUNT;
	}
}

struct dwarf_view *package_unit(struct package *package, uint64_t id)
{
	uint64_t row = GPOINTER_TO_SIZE(g_hash_table_lookup(package->rows, GSIZE_TO_POINTER(id)));
	struct index index;

	if (!row || package->is_damaged || !read_index(package->index, &index))
		return NULL;
	if (!package->whole)
		package->whole = dwarf_view_read(package->file->fd, package->file->elf,
						 SECTIONS_OF_SPLIT_UNITS, ".dwo", NULL);
	package->is_damaged = !package->whole;
	if (package->is_damaged)
		return NULL;

	GBytes **whole = package->whole->sections;
	struct dwarf_view *unit = g_new0(struct dwarf_view, 1);

	unit->sections[SECTION_STR] = g_bytes_ref(whole[SECTION_STR]);
	index.offsets.position = index.sizes.position = 4 * index.columns * (row - 1);
	for (uint64_t column = 0; column < index.columns; column++) {
		enum dwarf_section section =
			section_of_column(byte_cursor_take(&index.kinds, 4), index.version);
		uint64_t offset = byte_cursor_take(&index.offsets, 4);
		uint64_t size = byte_cursor_take(&index.sizes, 4);

		if (section < SECTION_COUNT && !unit->sections[section] &&
		    offset + size <= g_bytes_get_size(whole[section]))
			unit->sections[section] =
				g_bytes_new_from_bytes(whole[section], offset, size);
	}
	return unit;
}
