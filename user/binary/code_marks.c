#include "binary/code_marks.h"

#include "binary/debug_file.h"
#include "binary/sections.h"
#include "binary/state.h"

/* One veneer can lead to another, which is nearer to the target or has a BTI instruction. */
#define LONGEST_CHAIN 4
/* A whole veneer, with its literal, lies within this distance of any of its instructions. */
#define VENEER_BYTES UINT64_C(32)

/* Marks the start of code or of data, which lasts until the next mark or the section's end. */
struct mapping_symbol {
	uint64_t address;
	bool is_data;
};

struct named_veneer {
	uint64_t address, size;
};

/* $x or $d, perhaps with a dot and a number after it. */
static bool is_mapping_symbol(const char *name)
{
	return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

/* lld writes __AArch64ADRPThunk_f and the like, and GNU ld writes __f_veneer. */
static bool names_veneer(const char *name)
{
	return g_str_has_prefix(name, "__") && strnlen(name, LONGEST_NAME) < LONGEST_NAME &&
	       ((g_str_has_prefix(name, "__AArch64") && strstr(name, "Thunk_")) ||
		g_str_has_suffix(name, "_veneer"));
}

bool binary_is_mark(const struct binary *binary, const char *name)
{
	return (binary->machine->has_mapping_symbols && is_mapping_symbol(name)) ||
	       (binary->machine->find_veneer && names_veneer(name));
}

/* If both kinds are at one address, the data is empty. So code sorts last, and wins. */
static int compare_mapping_symbols(const void *first, const void *second)
{
	const struct mapping_symbol *a = first, *b = second;

	return compare_numbers(a->address, b->address) ?: compare_numbers(b->is_data, a->is_data);
}

/* Drops each $x that does not end data, since nearly every function has one. */
static void keep_changes(GArray *symbols)
{
	struct mapping_symbol *all = (void *)symbols->data;
	unsigned kept = 0;

	g_array_sort(symbols, compare_mapping_symbols);
	for (unsigned i = 0; i < symbols->len; i++) {
		if (all[i].is_data || (kept && all[kept - 1].is_data))
			all[kept++] = all[i];
	}
	g_array_set_size(symbols, kept);
}

static void read_marks(struct binary *binary)
{
	if (binary->mapping_symbols)
		return;

	Elf *elf = section_of_type(binary->elf, SHT_SYMTAB, NULL) ? binary->elf
								  : binary_debug_elf(binary);
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *table = elf_getdata(section_of_type(elf, SHT_SYMTAB, &header), NULL);

	binary->mapping_symbols = array_new(struct mapping_symbol);
	binary->named_veneers = array_new(struct named_veneer);
	for (int i = 1; gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name) ?: "";
		GElf_Shdr home;

		/* Sections that are not loaded have marks too, at offsets that look like addresses.
		 */
		if (!binary_is_mark(binary, name) ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) ||
		    !(home.sh_flags & SHF_EXECINSTR))
			continue;
		if (is_mapping_symbol(name))
			g_array_append_val(
				binary->mapping_symbols,
				((struct mapping_symbol){symbol.st_value, name[1] == 'd'}));
		else
			g_array_append_val(
				binary->named_veneers,
				((struct named_veneer){symbol.st_value, symbol.st_size}));
	}
	keep_changes(binary->mapping_symbols);
	g_array_sort(binary->named_veneers, compare_leading_keys);
}

uint64_t binary_data_end(struct binary *binary, uint64_t address)
{
	if (!binary->machine->has_mapping_symbols)
		return 0;
	read_marks(binary);

	const struct mapping_symbol *symbols = (void *)binary->mapping_symbols->data;
	size_t rank = array_rank(binary->mapping_symbols, address);
	const struct extent *section =
		rank && symbols[rank - 1].is_data
			? extent_at(binary->code_sections, symbols[rank - 1].address)
			: NULL;
	uint64_t end = section ? section->address + section->size : 0;

	if (rank < binary->mapping_symbols->len)
		end = MIN(end, symbols[rank].address);
	return address < end ? end : 0;
}

static bool is_in_named_veneer(const struct binary *binary, uint64_t address)
{
	size_t rank = array_rank(binary->named_veneers, address);
	const struct named_veneer *veneer =
		rank ? &g_array_index(binary->named_veneers, struct named_veneer, rank - 1) : NULL;

	return veneer && address - veneer->address < MAX(veneer->size, 1);
}

static bool find_veneer(struct binary *binary, uint64_t address, struct veneer *veneer)
{
	const struct extent *section = extent_at(binary->code_sections, address);

	if (!section)
		return false;

	struct machine_code code = {.address = address -
					       MIN(VENEER_BYTES, address - section->address)};
	code.bytes = binary_bytes_up_to(binary, code.address, 2 * VENEER_BYTES, &code.size);
	return binary->machine->find_veneer(&code, address, veneer) &&
	       extent_at(binary->code_sections, veneer->target) &&
	       (!veneer->is_plain_jump || is_in_named_veneer(binary, address));
}

uint64_t binary_skip_veneers(struct binary *binary, uint64_t address)
{
	struct veneer veneer;

	if (!binary->machine->find_veneer)
		return address;
	read_marks(binary);
	for (int i = 0; i < LONGEST_CHAIN && find_veneer(binary, address, &veneer); i++)
		address = veneer.target;
	return address;
}
