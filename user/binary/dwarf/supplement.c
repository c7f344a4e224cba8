#include "binary/dwarf/supplement.h"

#include <elfutils/libdwelf.h>

#include "base/byte_cursor.h"
#include "binary/debug_file.h"
#include "binary/search.h"
#include "binary/section_content.h"
#include "binary/state.h"

#define STANDARD_LINK ".debug_sup"
#define GNU_LINK ".gnu_debugaltlink"

/* Both sections hold a name and an id. DWARF 5's adds a version, a flag and the id's length. */
static bool read_link(int fd, Elf *elf, const char *section, char **name, char **id)
{
	g_autoptr(GBytes) content =
		section_content(fd, elf, debug_section_named(elf, section), NULL);
	struct byte_cursor link = byte_cursor_of(content);
	bool is_standard = strcmp(section, STANDARD_LINK) == 0;

	byte_cursor_take(&link, is_standard ? 3 : 0);

	const char *text = byte_cursor_text(&link);
	struct byte_cursor bytes = byte_cursor_slice(
		&link, is_standard ? byte_cursor_leb128(&link, false) : byte_cursor_left(&link));

	if (!text || bytes.size == 0)
		return false;
	*name = g_strdup(text);
	*id = build_id_text(bytes.data, bytes.size);
	return true;
}

static bool take_file(int fd, const char *path, void *data)
{
	struct supplement *supplement = data;
	owned(side_file) file = side_file_new(fd, path);
	g_autofree char *name = NULL, *id = NULL;
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);

	if (size > 0)
		id = build_id_text(bytes, size);
	else
		read_link(fd, file->elf, STANDARD_LINK, &name, &id);
	if (g_strcmp0(id, supplement->id) == 0)
		supplement->file = g_steal_pointer(&file);
	return supplement->file;
}

struct supplement *supplement_find(struct binary *holder)
{
	owned(supplement) found = g_new0(struct supplement, 1);

	if (!read_link(holder->fd, holder->elf, GNU_LINK, &found->name, &found->id) &&
	    !read_link(holder->fd, holder->elf, STANDARD_LINK, &found->name, &found->id))
		return NULL;

	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *folder = binary_folder(holder);

	g_ptr_array_add(paths, g_canonicalize_filename(found->name, folder));
	debug_paths_add_id(paths, folder, found->id, DEBUG_SUFFIX);
	if (!search_files(holder->root, paths, take_file, found))
		search_debuginfod(found->id, take_file, found);
	return g_steal_pointer(&found);
}

void supplement_free(struct supplement *supplement)
{
	side_file_cleanup(&supplement->file);
	g_free(supplement->name);
	g_free(supplement->id);
	g_free(supplement);
}
