#include "binary/sections.h"

#include <string.h>

const char *section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;

	return elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) ?: ""
						   : "";
}

Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	GElf_Shdr candidate;

	sections_for_each(section, candidate, elf) {
		if (strcmp(section_name(elf, &candidate), name) != 0)
			continue;
		if (header)
			*header = candidate;
		return section;
	}
	return NULL;
}

Elf_Scn *section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	GElf_Shdr candidate;

	sections_for_each(section, candidate, elf) {
		if (candidate.sh_type != type)
			continue;
		if (header)
			*header = candidate;
		return section;
	}
	return NULL;
}

Elf_Scn *debug_section_named(Elf *elf, const char *name)
{
	Elf_Scn *last = NULL;
	GElf_Shdr candidate;

	sections_for_each(section, candidate, elf) {
		const char *own = section_name(elf, &candidate);

		if (candidate.sh_type == SHT_NOBITS || *own != '.' ||
		    strcmp(own + 1 + (own[1] == 'z'), name + 1) != 0)
			continue;
		last = section;
	}
	return last;
}
