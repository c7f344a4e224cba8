#include "binary/relocations.h"

#include <string.h>

#include "binary/sections.h"
#include "binary/state.h"

#define MAX_RELOCATION_SECTIONS 16

struct relative_relocation {
	uint64_t address, pointer;
};

typedef void relocation_visitor(const struct binary *binary, const GElf_Shdr *section,
				const GElf_Rela *relocation, GArray *found);

static GArray *collect(struct binary *binary, relocation_visitor *visit, GArray *found)
{
	unsigned sections = 0;
	GElf_Rela relocation;
	GElf_Shdr header;

	sections_for_each(section, header, binary->elf) {
		if (header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC) ||
		    sections++ >= MAX_RELOCATION_SECTIONS)
			continue;

		Elf_Data *data = elf_getdata(section, NULL);
		for (int i = 0; gelf_getrela(data, i, &relocation); i++)
			visit(binary, &header, &relocation, found);
	}
	g_array_sort(found, compare_leading_keys);
	return found;
}

static const char *symbol_name(Elf *elf, size_t table, size_t index)
{
	Elf_Scn *section = elf_getscn(elf, table);
	GElf_Shdr header;
	GElf_Sym symbol;

	return gelf_getshdr(section, &header) &&
			       gelf_getsym(elf_getdata(section, NULL), index, &symbol)
		       ? elf_strptr(elf, header.sh_link, symbol.st_name)
		       : NULL;
}

static void add_slot(const struct binary *binary, const GElf_Shdr *section,
		     const GElf_Rela *relocation, GArray *slots)
{
	struct linked_slot slot = {.address = relocation->r_offset};
	const struct relocation_types *types = &binary->machine->relocations;
	unsigned type = GELF_R_TYPE(relocation->r_info);

	if (type == types->jump_slot || type == types->global_data)
		slot.name =
			symbol_name(binary->elf, section->sh_link, GELF_R_SYM(relocation->r_info));
	else if (type == types->indirect_relative)
		slot.resolver = relocation->r_addend;
	if (slot.name || slot.resolver)
		g_array_append_val(slots, slot);
}

GArray *binary_linked_slots(struct binary *binary)
{
	if (!binary->linked_slots)
		binary->linked_slots = collect(binary, add_slot, array_new(struct linked_slot));
	return binary->linked_slots;
}

static void add_relative(const struct binary *binary, const GElf_Shdr *section G_GNUC_UNUSED,
			 const GElf_Rela *relocation, GArray *found)
{
	const struct relative_relocation relative = {relocation->r_offset, relocation->r_addend};

	if (GELF_R_TYPE(relocation->r_info) == binary->machine->relocations.relative)
		g_array_append_val(found, relative);
}

bool binary_pointer_at(struct binary *binary, uint64_t address, uint64_t *pointer)
{
	const uint8_t *bytes = binary_bytes(binary, address, sizeof(*pointer));

	if (!bytes)
		return false;
	memcpy(pointer, bytes, sizeof(*pointer));
	/* GNU ld writes the value in place too; lld leaves a zero. */
	if (*pointer)
		return true;
	if (!binary->relative_relocations)
		binary->relative_relocations =
			collect(binary, add_relative, array_new(struct relative_relocation));

	const struct relative_relocation *relative =
		array_find(binary->relative_relocations, address);
	if (relative)
		*pointer = relative->pointer;
	return relative;
}
