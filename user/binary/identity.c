#include "binary/identity.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include "binary/search.h"
#include "binary/sections.h"
#include "binary/state.h"

#define HASHED_AT_ONCE (1 << 20)
#define MAX_BUILD_ID_BYTES 64

char *build_id_text(const uint8_t *bytes, size_t size)
{
	GString *hex = g_string_new(NULL);

	for (size_t i = 0; i < MIN(size, MAX_BUILD_ID_BYTES); i++)
		g_string_append_printf(hex, "%02x", bytes[i]);
	return g_string_free(hex, FALSE);
}

/* 0 if there is none. */
static size_t read_build_id(const struct binary *binary, const uint8_t **bytes)
{
	ssize_t size = dwelf_elf_gnu_build_id(binary->elf, (const void **)bytes);

	return size > 0 && size <= MAX_BUILD_ID_BYTES ? size : 0;
}

bool binary_has_build_id(const struct binary *binary)
{
	const uint8_t *bytes;

	return read_build_id(binary, &bytes);
}

static void hash_range(const struct binary *binary, GChecksum *checksum, uint64_t offset,
		       uint64_t size)
{
	g_autofree uint8_t *buffer = g_malloc(HASHED_AT_ONCE);
	ssize_t part;

	for (; size && (part = pread(binary->fd, buffer, MIN(size, HASHED_AT_ONCE), offset)) > 0;
	     offset += part, size -= part)
		g_checksum_update(checksum, buffer, part);
}

const char *binary_id(struct binary *binary)
{
	const uint8_t *bytes;

	if (binary->id)
		return binary->id;

	size_t size = read_build_id(binary, &bytes);
	if (size)
		return binary->id = build_id_text(bytes, size);

	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	hash_range(binary, checksum, 0, binary->file_size);
	return binary->id = g_strconcat(HASH_ID_PREFIX, g_checksum_get_string(checksum), NULL);
}

const char *binary_loaded_hash(struct binary *binary)
{
	if (binary->loaded_hash || binary_has_build_id(binary) || binary_is_debug_only(binary))
		return binary->loaded_hash;

	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint64_t hashed = 0;
	bool has_code = false;
	GElf_Shdr header;

	sections_for_each(section, header, binary->elf) {
		const uint64_t place[] = {header.sh_addr, header.sh_size};

		/* Dynamic symbols hold the numbers of sections, which stripping changes. */
		if (!(header.sh_flags & SHF_ALLOC) || header.sh_type == SHT_NOBITS ||
		    header.sh_type == SHT_DYNSYM || header.sh_size == 0)
			continue;
		add_to(&hashed, header.sh_size);
		if (hashed > binary->file_size)
			return NULL;
		has_code |= header.sh_flags & SHF_EXECINSTR;
		g_checksum_update(checksum, (const uint8_t *)place, sizeof(place));
		hash_range(binary, checksum, header.sh_offset, header.sh_size);
	}
	return binary->loaded_hash = has_code ? g_strdup(g_checksum_get_string(checksum)) : NULL;
}

bool binary_is_build(struct binary *binary, const char *id, const char *loaded_hash)
{
	return strcmp(binary_id(binary), id) == 0 ||
	       (loaded_hash && g_strcmp0(binary_loaded_hash(binary), loaded_hash) == 0);
}

struct search {
	const char *id, *loaded_hash;
	struct binary *found;
	struct stat passed_over;
};

static bool take_binary(int fd, const char *path, void *data)
{
	struct search *search = data;
	owned(binary) binary = binary_open_fd(fd, path, NULL, NULL);
	struct stat status;

	if (binary && !binary_is_debug_only(binary) && fstat(fd, &status) == 0 &&
	    (status.st_dev != search->passed_over.st_dev ||
	     status.st_ino != search->passed_over.st_ino) &&
	    binary_is_build(binary, search->id, search->loaded_hash))
		search->found = g_steal_pointer(&binary);
	return search->found;
}

struct binary *binary_find(const char *path, const char *id, const char *loaded_hash)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	struct search search = {.id = id, .loaded_hash = loaded_hash};

	(void)stat(path, &search.passed_over);
	g_ptr_array_add(paths, (char *)path);
	search_files(NULL, paths, take_binary, &search);
	return search.found;
}
