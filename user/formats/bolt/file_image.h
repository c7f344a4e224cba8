/* A whole ELF file in memory, for the repairs that BOLT's input and output need. */
#pragma once

#include <elf.h>

#include "base/array.h"
#include "binary/file.h"

struct file_image {
	GString *bytes;
	/* Changes to these three are written into the bytes by file_image_finish(). */
	Elf64_Ehdr header;
	GArray *segments; /* Of Elf64_Phdr. */
	GArray *sections; /* Of Elf64_Shdr. Each lies within the bytes, unless it has none. */
};

struct file_image *file_image_read(const struct binary *binary, GError **error);
void file_image_free(struct file_image *image);
DEFINE_OWNED(file_image, file_image_free)

const char *file_image_section_name(const struct file_image *image, const Elf64_Shdr *section);
/* The first of that name that has bytes, or NULL. */
Elf64_Shdr *file_image_section(const struct file_image *image, const char *name);

/* The pointer is valid only until the image grows. */
static inline char *file_image_content(const struct file_image *image, const Elf64_Shdr *section)
{
	return image->bytes->str + section->sh_offset;
}

/* For a section that is not loaded. Its old bytes stay behind, unused. */
void file_image_replace(struct file_image *image, Elf64_Shdr *section, const void *content,
			size_t size);
void file_image_rename(struct file_image *image, Elf64_Shdr *section, const char *name);

/* Makes room for `size` zeros at `offset`, after which nothing may be loaded. */
void file_image_insert(struct file_image *image, uint64_t offset, uint64_t size);

const GString *file_image_finish(struct file_image *image);

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}
