#include "binary/debug_file.h"

#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/log.h"
#include "binary/sections.h"
#include "binary/state.h"

#define DEBUG_FOLDER "/usr/lib/debug"

static bool has_build_id(struct binary *binary)
{
	const void *bytes;

	return dwelf_elf_gnu_build_id(binary->elf, &bytes) > 0;
}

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

static bool is_of_same_build(struct binary *binary, struct binary *candidate)
{
	GElf_Word checksum;

	if (has_build_id(binary))
		return has_build_id(candidate) &&
		       strcmp(binary_id(binary), binary_id(candidate)) == 0;
	return dwelf_elf_gnu_debuglink(binary->elf, &checksum) &&
	       checksum == checksum_of(candidate);
}

static struct binary *try_descriptor(struct binary *binary, int fd, const char *path)
{
	owned(binary) candidate = fd < 0 ? NULL : binary_open_fd(fd, path, NULL, NULL);

	if (!candidate || !section_of_type(candidate->elf, SHT_SYMTAB, NULL))
		return NULL;
	if (is_of_same_build(binary, candidate))
		return g_steal_pointer(&candidate);
	log_warning("not using %s, which is the debug file of another build than %s", path,
		    binary->path);
	return NULL;
}

/* `tried` is the last file that was found, which another root may lead to again. */
static struct binary *try_path(struct binary *binary, const char *root, const char *path,
			       struct stat *tried)
{
	g_autofree char *whole = g_strconcat(root, path, NULL);
	/* The target chooses what is there, and opening a device could have effects. */
	owned_fd pinned = open(whole, O_PATH | O_CLOEXEC);
	g_autofree char *reopened = g_strdup_printf("/proc/self/fd/%d", pinned);
	struct stat status;

	if (fstat(pinned, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (status.st_dev == tried->st_dev && status.st_ino == tried->st_ino))
		return NULL;
	*tried = status;
	return try_descriptor(binary, open(reopened, O_RDONLY | O_CLOEXEC), path);
}

/* The places where GDB looks, and beside the file, as in the daemon's store. */
static GPtrArray *candidate_paths(struct binary *binary)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *absolute = g_canonicalize_filename(binary->path, NULL);
	g_autofree char *folder = g_path_get_dirname(absolute);
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &checksum);

	if (has_build_id(binary))
		g_ptr_array_add(paths, g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
						       binary_id(binary), binary_id(binary) + 2));
	if (link && !strchr(link, '/')) {
		g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
		g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
		g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, link, NULL));
	}
	g_ptr_array_add(paths, g_strconcat(absolute, DEBUG_SUFFIX, NULL));
	return paths;
}

/* Without DEBUGINFOD_URLS there is nobody to ask. */
static struct binary *ask_debuginfod(struct binary *binary)
{
	debuginfod_client *client = has_build_id(binary) && g_getenv(DEBUGINFOD_URLS_ENV_VAR)
					    ? debuginfod_begin()
					    : NULL;
	g_autofree char *path = NULL;

	if (!client)
		return NULL;

	int fd = debuginfod_find_debuginfo(client, (const uint8_t *)binary_id(binary), 0, &path);
	debuginfod_end(client);
	return try_descriptor(binary, fd, path);
}

/* NULL if there is none of the same build. */
static struct binary *find_debug_file(struct binary *binary)
{
	g_autoptr(GPtrArray) paths = candidate_paths(binary);
	struct stat tried = {0};

	pointers_for_each(const char, path, paths) {
		struct binary *found =
			binary->root ? try_path(binary, binary->root, path, &tried) : NULL;

		if (found || (found = try_path(binary, "", path, &tried)))
			return found;
	}
	return ask_debuginfod(binary);
}

struct binary *binary_debug_file(struct binary *binary)
{
	if (!binary->has_sought_debug_file && !section_named(binary->elf, ".debug_info", NULL))
		binary->debug_file = find_debug_file(binary);
	binary->has_sought_debug_file = true;
	return binary->debug_file;
}

Elf *binary_debug_elf(struct binary *binary)
{
	return (binary_debug_file(binary) ?: binary)->elf;
}
