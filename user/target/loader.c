#include "target/loader.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "target/maps_line.h"

#define LARGEST_DYNAMIC_SEGMENT (1 << 20)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

static bool is_named(const char *path, const char *glob)
{
	const char *slash = path ? strrchr(path, '/') : NULL;

	return slash && g_pattern_match_simple(glob, slash + 1);
}

/* musl's loader is its C library too, and Debian keeps it under that name. */
bool is_musl_loader(const char *path)
{
	return is_named(path, "ld-musl-*.so*") || is_named(path, "libc.so");
}

bool is_loader(const char *path)
{
	return is_named(path, "ld-*.so*") || is_named(path, "ld.so*") || is_musl_loader(path);
}

/*
 * Tells a program from a library by DT_DEBUG, which linkers give only to programs. PT_INTERP would
 * not do, as libc has one too.
 */
static bool marks_program(Elf *elf, const GElf_Phdr *segment)
{
	Elf_Data *data =
		segment->p_type == PT_DYNAMIC && segment->p_filesz <= LARGEST_DYNAMIC_SEGMENT
			? elf_getdata_rawchunk(elf, segment->p_offset, segment->p_filesz, ELF_T_DYN)
			: NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		if (entry.d_tag == DT_DEBUG ||
		    (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
			return true;
	}
	return false;
}

static bool is_program(const char *link)
{
	/*
	 * O_PATH lets us check that it is a regular file first, since opening a device could have
	 * effects.
	 */
	owned_fd pinned = open(link, O_PATH | O_CLOEXEC);
	struct stat status;

	if (pinned < 0 || fstat(pinned, &status) != 0 || !S_ISREG(status.st_mode))
		return false;
	elf_version(EV_CURRENT);

	g_autofree char *reopened = g_strdup_printf("/proc/self/fd/%d", pinned);
	owned_fd fd = open(reopened, O_RDONLY | O_CLOEXEC);
	g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Phdr segment;
	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		if (marks_program(elf, &segment))
			return true;
	}
	return false;
}

/* A file that is mapped only to be read has one line, which is not executable. */
static bool is_of_loaded_file(const struct maps_line *line, const struct maps_line *end)
{
	return line->path[0] == '/' &&
	       (line->is_executable || (line + 1 < end && strcmp(line[1].path, line->path) == 0));
}

char *loader_find_program(pid_t thread, char *maps)
{
	g_autoptr(GArray) lines = maps_lines_parse(maps);

	array_for_each(const struct maps_line, line, lines) {
		if (!is_of_loaded_file(line, &g_array_index(lines, struct maps_line, lines->len)) ||
		    is_loader(line->path))
			continue;

		g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
							thread, line->start, line->end);
		if (is_program(link))
			return g_steal_pointer(&link);
	}
	return NULL;
}
