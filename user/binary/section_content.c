#include "binary/section_content.h"

#include <endian.h>
#include <lzma.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/byte_cursor.h"

/* ELFCOMPRESS_ZSTD, which older versions of <elf.h> lack. */
#define COMPRESSED_BY_ZSTD 2

#define GNU_MAGIC "ZLIB"
#define XZ_MEMORY_LIMIT (256 << 20)

/*
 * A limit against decompression bombs, and about the best that zlib can do. Real sections shrink to
 * a third or a tenth.
 */
#define MAX_RATIO 1024
#define SPARE_BYTES (16 << 20)

static uint64_t most_unpacked(uint64_t packed_size)
{
	return packed_size * MAX_RATIO + SPARE_BYTES;
}

/* Reads the file directly, since libelf would keep the packed bytes in memory too. */
static GBytes *read_stored(int fd, const GElf_Shdr *header)
{
	struct stat status;

	if (fstat(fd, &status) != 0 ||
	    saturating_add(header->sh_offset, header->sh_size) > (uint64_t)status.st_size)
		return NULL;

	g_autofree uint8_t *bytes = g_try_malloc(header->sh_size);
	ssize_t part = 0;

	for (uint64_t done = 0; done < header->sh_size; done += part) {
		if (!bytes || (part = pread(fd, bytes + done, header->sh_size - done,
					    header->sh_offset + done)) <= 0)
			return NULL;
	}
	return g_bytes_new_take(g_steal_pointer(&bytes), header->sh_size);
}

static GBytes *unpack(uint32_t method, const struct byte_cursor *packed, uint64_t size)
{
	if (packed->overrun || size > most_unpacked(packed->size))
		return NULL;

	const uint8_t *source = packed->data + packed->position;
	g_autofree uint8_t *bytes = g_try_malloc(size + 1);
	uLongf unpacked = size;

	if (!bytes)
		return NULL;
	if (method == COMPRESSED_BY_ZSTD)
		unpacked = ZSTD_decompress(bytes, size, source, byte_cursor_left(packed));
	else if (method != ELFCOMPRESS_ZLIB ||
		 uncompress(bytes, &unpacked, source, byte_cursor_left(packed)) != Z_OK)
		return NULL;
	return unpacked == size ? g_bytes_new_take(g_steal_pointer(&bytes), size) : NULL;
}

static GBytes *read_unpacked(int fd, const char *name, const GElf_Shdr *header)
{
	g_autoptr(GBytes) stored = read_stored(fd, header);
	struct byte_cursor bytes = byte_cursor_of(stored);

	if (header->sh_flags & SHF_COMPRESSED) {
		uint32_t method = byte_cursor_take(&bytes, 8);
		uint64_t size = byte_cursor_take(&bytes, 8);

		byte_cursor_take(&bytes, 8); /* The alignment. */
		return unpack(method, &bytes, size);
	}
	if (!g_str_has_prefix(name, ".zdebug") || bytes.size < strlen(GNU_MAGIC) ||
	    memcmp(bytes.data, GNU_MAGIC, strlen(GNU_MAGIC)) != 0)
		return g_steal_pointer(&stored);
	byte_cursor_take(&bytes, strlen(GNU_MAGIC));

	uint64_t size = be64toh(byte_cursor_take(&bytes, 8));
	return unpack(ELFCOMPRESS_ZLIB, &bytes, size);
}

GBytes *section_content(int fd, Elf *elf, Elf_Scn *section, GError **error)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
		return g_bytes_new(NULL, 0);

	const char *name = section_name(elf, &header);
	return read_unpacked(fd, name, &header)
		       ?: fail_null(error,
				    "its section %s is damaged, or too large to unpack; fetch the "
				    "file again",
				    name);
}

GBytes *section_mini_debug_info(int fd, Elf *elf)
{
	g_autoptr(GBytes) packed =
		section_content(fd, elf, section_named(elf, ".gnu_debugdata", NULL), NULL);
	struct byte_cursor input = byte_cursor_of(packed);
	lzma_stream stream = {.next_in = input.data, .avail_in = input.size};

	if (input.size == 0)
		return NULL;

	g_autoptr(GByteArray) file = g_byte_array_new();
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
	uint8_t part[1 << 16];

	while (status == LZMA_OK && file->len < MIN(most_unpacked(input.size), G_MAXINT)) {
		stream.next_out = part;
		stream.avail_out = sizeof(part);
		status = lzma_code(&stream, LZMA_FINISH);
		g_byte_array_append(file, part, sizeof(part) - stream.avail_out);
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END ? g_byte_array_free_to_bytes(g_steal_pointer(&file))
					 : NULL;
}
