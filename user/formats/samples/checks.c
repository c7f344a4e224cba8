#include "formats/samples/checks.h"

#include "binary/dwarf/debug_info.h"
#include "binary/sections.h"
#include "formats/samples/pseudo_probes.h"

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

bool sample_require_plain_discriminators(struct binary *binary, GError **error)
{
	if (binary_has_pseudo_probes(binary))
		return fail(
			error,
			"%s was built with pseudo probes; use --format csspgo on a capture with "
			"--contexts, or else --format llvm-unsymbolized and then llvm-profgen",
			binary_path(binary));
	return !has_symbol(binary_debug_elf(binary), "__llvm_fs_discriminator__") ||
	       fail(error,
		    "%s was built with flow-sensitive discriminators; use --format "
		    "llvm-unsymbolized, then llvm-profgen",
		    binary_path(binary));
}

bool sample_refuse_line_tables_only(struct binary *binary, GError **error)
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
	if (binary_has_pseudo_probes(binary))
		return true;
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		/*
		 * Debug info that we cannot read is no reason to refuse: llvm-profgen may find it
		 * in a .dwp package.
		 */
		if ((debug_info_frames(info, function->address, &frames) &&
		     frames[0].function_line) ||
		    debug_info_fault(info))
			return true;
	}
	return sample_refuse_line_tables_only(binary, error);
}
