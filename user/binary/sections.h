/* Finding the sections of an ELF file. */
#pragma once

#include <gelf.h>

/* `header` is a GElf_Shdr of the caller's, filled in for each. */
#define sections_for_each(section, header, elf)                                                    \
	for (Elf_Scn * (section) = NULL;                                                           \
	     ((section) = elf_nextscn(elf, section)) && gelf_getshdr(section, &(header));)

/* "" if it has none. */
const char *section_name(Elf *elf, const GElf_Shdr *header);

/* The first such section, or NULL. `header` may be NULL. */
Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header);
Elf_Scn *section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header);

/*
 * Also matches the compressed name, such as .zdebug_info. Of several it returns the last, since the
 * others hold type units.
 */
Elf_Scn *debug_section_named(Elf *elf, const char *name);
