#include "formats/bolt/debug_info.h"

#include <zlib.h>
#include <zstd.h>

#include "binary/sections.h"

/* About the best that zlib can do, and some room for small sections. */
#define MOST_UNPACKED(size) (1024 * (size) + (16 << 20))
#define ELF_COMPRESSED_BY_ZSTD 2
/* GNU's older way: this name, and content that starts with this word and a big-endian size. */
#define GNU_PREFIX ".zdebug_"
#define GNU_MAGIC "ZLIB"
#define GNU_HEADER_SIZE 12

bool bolt_has_debug_info(const struct binary *binary)
{
	return section_named(binary_elf(binary), ".debug_info", NULL) ||
	       section_named(binary_elf(binary), GNU_PREFIX "info", NULL);
}

static bool is_compressed(const Elf64_Shdr *section, const char *name)
{
	return section->sh_type != SHT_NOBITS &&
	       (section->sh_flags & SHF_COMPRESSED || g_str_has_prefix(name, GNU_PREFIX));
}

bool bolt_has_compressed_sections(const struct binary *binary)
{
	GElf_Shdr header;

	sections_for_each(section, header, binary_elf(binary)) {
		if (is_compressed(&header, section_name(binary_elf(binary), &header)))
			return true;
	}
	return false;
}

/* Returns the size of the header, or 0 if there is none. */
static size_t read_header(const Elf64_Shdr *section, const char *content, Elf64_Chdr *header)
{
	if (section->sh_flags & SHF_COMPRESSED) {
		if (section->sh_size < sizeof(*header))
			return 0;
		memcpy(header, content, sizeof(*header));
		return sizeof(*header);
	}
	if (section->sh_size < GNU_HEADER_SIZE || !g_str_has_prefix(content, GNU_MAGIC))
		return 0;
	*header = (Elf64_Chdr){.ch_type = ELFCOMPRESS_ZLIB, .ch_addralign = 1};
	memcpy(&header->ch_size, content + strlen(GNU_MAGIC), sizeof(header->ch_size));
	header->ch_size = GUINT64_FROM_BE(header->ch_size);
	return GNU_HEADER_SIZE;
}

static bool unpack(const Elf64_Chdr *header, const void *packed, size_t size, void *plain)
{
	uLongf unpacked = header->ch_size;

	if (header->ch_type == ELF_COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(plain, header->ch_size, packed, size) == header->ch_size;
	return header->ch_type == ELFCOMPRESS_ZLIB &&
	       uncompress(plain, &unpacked, packed, size) == Z_OK && unpacked == header->ch_size;
}

static bool decompress_section(struct file_image *image, Elf64_Shdr *section)
{
	const char *content = file_image_content(image, section);
	Elf64_Chdr header;
	size_t skipped = read_header(section, content, &header);

	if (!skipped || header.ch_size > MOST_UNPACKED(section->sh_size))
		return false;

	g_autofree void *plain = g_try_malloc(header.ch_size + 1);
	if (!plain || !unpack(&header, content + skipped, section->sh_size - skipped, plain))
		return false;
	file_image_replace(image, section, plain, header.ch_size);
	section->sh_flags &= ~SHF_COMPRESSED;
	section->sh_addralign = header.ch_addralign;
	return true;
}

struct file_image *bolt_decompress_sections(const struct binary *binary, GError **error)
{
	owned(file_image) image = file_image_read(binary, error);

	if (!image)
		return NULL;
	array_for_each(Elf64_Shdr, section, image->sections) {
		g_autofree char *name = g_strdup(file_image_section_name(image, section));

		if (is_compressed(section, name) && !decompress_section(image, section))
			return fail_null(error,
					 "section %s of %s is damaged; build it again, without -gz",
					 name, binary_path(binary));
		if (g_str_has_prefix(name, GNU_PREFIX)) {
			name[1] = '.';
			file_image_rename(image, section, name + 1);
		}
	}
	return g_steal_pointer(&image);
}

void bolt_drop_stale_debug_info(struct file_image *output)
{
	for (const char *const *name = (const char *[]){".gnu_debuglink", ".gnu_debugdata", NULL};
	     *name; name++) {
		Elf64_Shdr *section = file_image_section(output, *name);
		g_autofree char *retired = g_strconcat(".bolt.org", *name, NULL);

		if (section)
			file_image_rename(output, section, retired);
	}
}
