/* An ELF file that holds a part of a binary's DWARF, and is no program or library itself. */
#pragma once

#include <gelf.h>

#include "base/cleanup.h"

struct side_file {
	char *path;
	int fd;
	Elf *elf; /* NULL if it is not ELF. libelf takes that as a file without sections. */
};

/* Takes over `fd`. */
static inline struct side_file *side_file_new(int fd, const char *path)
{
	struct side_file *file = g_new(struct side_file, 1);

	*file = (struct side_file){g_strdup(path), fd, elf_begin(fd, ELF_C_READ, NULL)};
	return file;
}

static inline void side_file_free(struct side_file *file)
{
	elf_end(file->elf);
	close_fd(&file->fd);
	g_free(file->path);
	g_free(file);
}
DEFINE_OWNED(side_file, side_file_free)
