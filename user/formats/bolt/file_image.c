#include "formats/bolt/file_image.h"

#include <sys/stat.h>

/* Enough for the records of any section that is not loaded. */
#define APPENDED_ALIGNMENT 16

static bool holds(const struct file_image *image, uint64_t offset, uint64_t size)
{
	return offset <= image->bytes->len && size <= image->bytes->len - offset;
}

static bool read_bytes(struct file_image *image, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return false;
	g_string_set_size(image->bytes, status.st_size);
	for (ssize_t done = 0, got; done < status.st_size; done += got) {
		got = pread(fd, image->bytes->str + done, status.st_size - done, done);
		if (got <= 0)
			return false;
	}
	return true;
}

static bool read_table(const struct file_image *image, GArray *table, uint64_t offset,
		       unsigned count)
{
	if (!holds(image, offset, (uint64_t)count * g_array_get_element_size(table)))
		return false;
	g_array_append_vals(table, image->bytes->str + offset, count);
	return true;
}

static Elf64_Shdr *names_of(const struct file_image *image)
{
	return &g_array_index(image->sections, Elf64_Shdr, image->header.e_shstrndx);
}

static bool read_headers(struct file_image *image)
{
	Elf64_Ehdr *header = &image->header;

	if (!holds(image, 0, sizeof(*header)))
		return false;
	memcpy(header, image->bytes->str, sizeof(*header));
	if (!read_table(image, image->segments, header->e_phoff, header->e_phnum) ||
	    !read_table(image, image->sections, header->e_shoff, header->e_shnum) ||
	    header->e_shstrndx >= header->e_shnum || names_of(image)->sh_type != SHT_STRTAB)
		return false;
	array_for_each(const Elf64_Shdr, section, image->sections) {
		if (section->sh_type != SHT_NOBITS &&
		    !holds(image, section->sh_offset, section->sh_size))
			return false;
	}
	return true;
}

struct file_image *file_image_read(const struct binary *binary, GError **error)
{
	owned(file_image) image = g_new(struct file_image, 1);

	*image = (struct file_image){.bytes = g_string_new(NULL),
				     .segments = array_new(Elf64_Phdr),
				     .sections = array_new(Elf64_Shdr)};
	if (!read_bytes(image, binary_fd(binary)) || !read_headers(image))
		return fail_null(error, "%s is cut short or damaged; build it again",
				 binary_path(binary));
	return g_steal_pointer(&image);
}

void file_image_free(struct file_image *image)
{
	g_string_free(image->bytes, TRUE);
	g_array_unref(image->segments);
	g_array_unref(image->sections);
	g_free(image);
}

const char *file_image_section_name(const struct file_image *image, const Elf64_Shdr *section)
{
	const Elf64_Shdr *names = names_of(image);

	return section->sh_name < names->sh_size
		       ? file_image_content(image, names) + section->sh_name
		       : "";
}

Elf64_Shdr *file_image_section(const struct file_image *image, const char *name)
{
	array_for_each(Elf64_Shdr, section, image->sections) {
		if (section->sh_type != SHT_NOBITS &&
		    strcmp(file_image_section_name(image, section), name) == 0)
			return section;
	}
	return NULL;
}

static uint64_t append(struct file_image *image, const void *content, size_t size)
{
	while (image->bytes->len % APPENDED_ALIGNMENT)
		g_string_append_c(image->bytes, 0);
	return g_string_append_len(image->bytes, content, size)->len - size;
}

void file_image_replace(struct file_image *image, Elf64_Shdr *section, const void *content,
			size_t size)
{
	section->sh_offset = append(image, content, size);
	section->sh_size = size;
}

void file_image_rename(struct file_image *image, Elf64_Shdr *section, const char *name)
{
	Elf64_Shdr *names = names_of(image);
	g_autoptr(GString) longer =
		g_string_new_len(file_image_content(image, names), names->sh_size);

	section->sh_name = longer->len;
	g_string_append(longer, name);
	file_image_replace(image, names, longer->str, longer->len + 1);
}

void file_image_insert(struct file_image *image, uint64_t offset, uint64_t size)
{
	g_autofree char *zeros = g_malloc0(size + 1);

	g_string_insert_len(image->bytes, offset, zeros, size);
	array_for_each(Elf64_Shdr, section, image->sections) {
		if (section->sh_offset >= offset && !(section->sh_flags & SHF_ALLOC))
			section->sh_offset += size;
	}
	if (image->header.e_shoff >= offset)
		image->header.e_shoff += size;
}

static void write_table(struct file_image *image, GArray *table, uint64_t offset)
{
	g_string_overwrite_len(image->bytes, offset, table->data,
			       (size_t)table->len * g_array_get_element_size(table));
}

const GString *file_image_finish(struct file_image *image)
{
	write_table(image, image->segments, image->header.e_phoff);
	write_table(image, image->sections, image->header.e_shoff);
	memcpy(image->bytes->str, &image->header, sizeof(image->header));
	return image->bytes;
}
