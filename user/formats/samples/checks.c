#include "formats/samples/checks.h"

#include "binary/dwarf/debug_info.h"
#include "binary/sections.h"

static bool has_symbol(Elf *elf, const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *table = elf_getdata(section_of_type(elf, SHT_SYMTAB, &header), NULL);

	for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
		if (g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name) == 0)
			return true;
	}
	return false;
}

static bool has_pseudo_probes(struct binary *binary)
{
	return section_named(binary_elf(binary), ".pseudo_probe", NULL) ||
	       section_named(binary_debug_elf(binary), ".pseudo_probe", NULL);
}

bool sample_require_plain_discriminators(struct binary *binary, GError **error)
{
	const char *feature = NULL;

	if (has_pseudo_probes(binary))
		feature = "pseudo probes";
	else if (has_symbol(binary_debug_elf(binary), "__llvm_fs_discriminator__"))
		feature = "flow-sensitive discriminators";
	return !feature ||
	       fail(error,
		    "%s was built with %s; use --format llvm-unsymbolized, then llvm-profgen",
		    binary_path(binary), feature);
}

bool sample_refuse_bare_lines(struct binary *binary, GError **error)
{
	return fail(error,
		    "the debug info of %s does not say where the functions that ran are declared; "
		    "build it with -g, or with -gline-tables-only -fdebug-info-for-profiling",
		    binary_path(binary));
}

bool sample_require_fit_for_profgen(struct flow *flow, GError **error)
{
	struct binary *binary = flow_binary(flow);
	owned(debug_info) info = debug_info_open(binary, error);
	GPtrArray *functions = flow_functions(flow);
	const struct source_frame *frames;

	if (!info)
		return false;
	if (has_pseudo_probes(binary))
		return true;
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		/* What cannot be read here may be in a .dwp package, which llvm-profgen reads. */
		if ((debug_info_frames(info, function->address, &frames) &&
		     frames[0].function_line) ||
		    debug_info_fault(info))
			return true;
	}
	return sample_refuse_bare_lines(binary, error);
}
