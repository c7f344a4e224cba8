#include "binary/debug_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "binary/search.h"
#include "binary/sections.h"
#include "binary/state.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct search {
	struct binary *binary; /* NULL if only its id and path are known. */
	const char *id, *path;
	struct binary *found;
	char *misfit; /* The first debug file found that is of another build. */
};

static uint32_t checksum_of(const struct binary *file)
{
	uint8_t buffer[1 << 16];
	uint32_t checksum = 0;
	ssize_t size;

	for (uint64_t offset = 0; offset < file->file_size &&
				  (size = pread(file->fd, buffer, sizeof(buffer), offset)) > 0;
	     offset += size)
		checksum = crc32(checksum, buffer, size);
	return checksum;
}

bool binary_is_described_by(struct binary *binary, struct binary *debug_file)
{
	GElf_Word checksum;

	if (binary_has_build_id(binary) || binary_has_build_id(debug_file))
		return strcmp(binary_id(binary), binary_id(debug_file)) == 0;
	return (dwelf_elf_gnu_debuglink(binary->elf, &checksum) &&
		checksum == checksum_of(debug_file)) ||
	       binary_is_build(debug_file, binary_id(binary), binary_loaded_hash(binary));
}

static bool has_dwarf(const struct binary *binary)
{
	return debug_section_named(binary->elf, ".debug_info");
}

static bool has_symbols(const struct binary *binary)
{
	return binary && section_of_type(binary->elf, SHT_SYMTAB, NULL);
}

/* A file with symbols alone is kept while the search goes on for one with DWARF. */
static bool take_candidate(int fd, const char *path, void *data)
{
	struct search *search = data;
	owned(binary) candidate = binary_open_fd(fd, path, NULL, NULL);

	if (!candidate || !(has_dwarf(candidate) || (has_symbols(candidate) && !search->found &&
						     !has_symbols(search->binary))))
		return false;
	if (search->binary ? binary_is_described_by(search->binary, candidate)
			   : binary_is_build(candidate, search->id, NULL)) {
		binary_cleanup(&search->found);
		search->found = g_steal_pointer(&candidate);
		return has_dwarf(search->found);
	}
	if (!search->misfit && binary_is_debug_only(candidate))
		search->misfit = g_strdup(path);
	return false;
}

void debug_paths_add_id(GPtrArray *paths, const char *folder, const char *id, const char *suffix)
{
	if (strlen(id) > 2)
		g_ptr_array_add(paths, g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s%s", id,
						       id + 2, suffix));
	g_ptr_array_add(paths, g_strdup_printf("%s/%s%s", folder, id, suffix));
}

/*
 * The places where GDB looks, those of Bazel and the daemon's store, and that of an unstripped
 * copy.
 */
static void add_paths(GPtrArray *paths, const struct search *search, const char *file)
{
	g_autofree char *absolute = g_canonicalize_filename(search_path_in_sysroot(file), NULL);
	g_autofree char *folder = g_path_get_dirname(absolute);
	GElf_Word checksum;
	const char *link =
		search->binary ? dwelf_elf_gnu_debuglink(search->binary->elf, &checksum) : NULL;

	debug_paths_add_id(paths, folder, search->id, DEBUG_SUFFIX);
	if (link && !strchr(link, '/')) {
		g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
		g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
		g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, link, NULL));
	}
	g_ptr_array_add(paths, g_strconcat(absolute, DEBUG_SUFFIX, NULL));
	g_ptr_array_add(paths, g_strconcat(DEBUG_FOLDER, absolute, DEBUG_SUFFIX, NULL));
	g_ptr_array_add(paths, g_strconcat(absolute, ".dbg", NULL));
	g_ptr_array_add(paths, g_steal_pointer(&absolute));
}

/* NULL if there is none of the same build. */
static struct binary *find(struct search search)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *resolved = search.binary ? path_of_descriptor(search.binary->fd) : NULL;
	const char *root = search.binary ? search.binary->root : NULL;

	add_paths(paths, &search, search.path);
	if (resolved && strcmp(resolved, search.path) != 0)
		add_paths(paths, &search, resolved);
	if (!search_files(root, paths, take_candidate, &search) &&
	    !g_str_has_prefix(search.id, HASH_ID_PREFIX))
		search_debuginfod(search.id, take_candidate, &search);
	if (!search.found && search.misfit)
		log_warning("not using %s, which is the debug file of another build than %s",
			    search.misfit, search.path);
	if (search.found)
		search.found->root = g_strdup(root);
	g_free(search.misfit);
	return search.found;
}

struct binary *debug_file_find(const char *id, const char *path)
{
	return find((struct search){.id = id, .path = path});
}

void binary_set_debug_file(struct binary *binary, struct binary *debug_file)
{
	binary_cleanup(&binary->debug_file);
	binary->debug_file = debug_file;
	binary->has_sought_debug_file = true;
}

struct binary *binary_debug_file(struct binary *binary)
{
	if (!binary->has_sought_debug_file && !has_dwarf(binary))
		binary->debug_file = find((struct search){
			.binary = binary, .id = binary_id(binary), .path = binary->path});
	binary->has_sought_debug_file = true;
	return binary->debug_file;
}

Elf *binary_debug_elf(struct binary *binary)
{
	return (binary_debug_file(binary) ?: binary)->elf;
}
