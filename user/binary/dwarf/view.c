#include "binary/dwarf/view.h"

#include "base/byte_cursor.h"
#include "binary/section_content.h"

#define NAME_SIZE 20

/* This array is also the file's table of section names, and the last entry names that table. */
static const char names[SECTION_COUNT + 1][NAME_SIZE] = {
	[SECTION_INFO] = ".debug_info",		[SECTION_ABBREV] = ".debug_abbrev",
	[SECTION_STR] = ".debug_str",		[SECTION_STR_OFFSETS] = ".debug_str_offsets",
	[SECTION_RNGLISTS] = ".debug_rnglists", [SECTION_RANGES] = ".debug_ranges",
	[SECTION_ADDR] = ".debug_addr",		[SECTION_LINE] = ".debug_line",
	[SECTION_LINE_STR] = ".debug_line_str", [SECTION_FRAME] = ".debug_frame",
	[SECTION_COUNT] = ".shstrtab",
};

struct dwarf_view *dwarf_view_read(int fd, Elf *elf, unsigned wanted, const char *suffix,
				   GError **error)
{
	owned(dwarf_view) view = g_new0(struct dwarf_view, 1);

	for (enum dwarf_section i = 0; i < SECTION_COUNT; i++) {
		g_autofree char *name = g_strconcat(names[i], suffix, NULL);

		if (wanted & 1 << i && !(view->sections[i] = section_content(
						 fd, elf, debug_section_named(elf, name), error)))
			return NULL;
	}
	return g_steal_pointer(&view);
}

void dwarf_view_free(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	for (enum dwarf_section i = 0; i < SECTION_COUNT; i++)
		g_bytes_unref(view->sections[i]);
	g_free(view);
}

/* Returns its index. */
static size_t add_section(Elf *elf, enum dwarf_section name, const void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	GElf_Shdr header = {.sh_name = name * NAME_SIZE,
			    .sh_type = name == SECTION_COUNT ? SHT_STRTAB : SHT_PROGBITS,
			    .sh_size = size};

	if (!data)
		return SHN_UNDEF;
	data->d_buf = (void *)bytes;
	data->d_size = size;
	gelf_update_shdr(section, &header);
	return elf_ndxscn(section);
}

/* libdw would read past the end of a section whose last string has no terminating zero. */
static bool has_whole_strings(GBytes *section)
{
	struct byte_cursor strings = byte_cursor_of(section);

	return strings.size == 0 || strings.data[strings.size - 1] == '\0';
}

Dwarf *dwarf_view_begin(struct dwarf_view *view, const struct binary *like)
{
	/*
	 * An empty .debug_frame. libdw refuses a file that has only strings, and dwz can make
	 * those.
	 */
	static const uint32_t no_frames;
	GElf_Ehdr header;

	if (!has_whole_strings(view->sections[SECTION_STR]) ||
	    !has_whole_strings(view->sections[SECTION_LINE_STR]))
		return NULL;
	/* libelf wants a descriptor, but would write to it only in elf_update(). */
	view->elf = elf_begin(binary_fd(like), ELF_C_WRITE, NULL);
	if (!gelf_getehdr(binary_elf(like), &header) || !gelf_newehdr(view->elf, ELFCLASS64))
		return NULL;
	for (enum dwarf_section i = 0; i < SECTION_COUNT; i++) {
		struct byte_cursor bytes = byte_cursor_of(view->sections[i]);

		if (bytes.size > 0)
			add_section(view->elf, i, bytes.data, bytes.size);
		else if (i == SECTION_FRAME)
			add_section(view->elf, i, &no_frames, sizeof(no_frames));
	}
	header.e_shstrndx = add_section(view->elf, SECTION_COUNT, names, sizeof(names));
	gelf_update_ehdr(view->elf, &header);
	return view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
}
