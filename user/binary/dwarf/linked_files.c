#include "binary/dwarf/linked_files.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/stat.h>

#include "binary/dwarf/attribute.h"
#include "binary/sections.h"

bool has_whole_strings(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);
	GElf_Shdr header;

	sections_for_each(section, header, elf) {
		const char *name = section_name(elf, &header);

		if (!strstr(name, "debug_") ||
		    !(g_str_has_suffix(name, "_str") || g_str_has_suffix(name, "_str.dwo")))
			continue;

		const Elf_Data *data = elf_getdata(section, NULL);
		if (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
			return false;
	}
	return true;
}

/* Whether something other than a plain file is at `name`, as seen from `directory`. */
static bool is_special_file(const char *directory, const char *name)
{
	g_autofree char *path =
		g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(directory, name, NULL);
	struct stat status;

	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* NULL if the file refers to none. */
static const char *shared_dwarf_name(Dwarf *dwarf)
{
	const char *name;
	const void *id;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) > 0 ? name : NULL;
}

bool find_split_unit(Dwarf_Die *skeleton, const char *directory, Dwarf_Die *split, GError **error)
{
	const char *name;
	Dwarf_Attribute attribute;

	/* Not attribute_text(), which would look for what is missing in the .dwo file. */
	name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
					?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
	if (!name)
		return fail(error, "a split unit names no .dwo file; rebuild the binary");

	const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	g_autofree char *build_directory = built_in && g_path_is_absolute(built_in)
						   ? g_strdup(built_in)
						   : g_build_filename(directory, built_in, NULL);

	if (is_special_file(directory, name) || is_special_file(build_directory, name) ||
	    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) != 0 ||
	    !split->cu || shared_dwarf_name(dwarf_cu_getdwarf(split->cu)) ||
	    !has_whole_strings(dwarf_cu_getdwarf(split->cu)))
		return fail(error,
			    "%s is missing or from another build; put it in %s "
			    "(a .dwp package cannot stand in for it)",
			    name, build_directory);
	return true;
}

bool load_shared_dwarf(Dwarf *dwarf, const char *directory, GError **error)
{
	const char *name = shared_dwarf_name(dwarf);

	if (!name)
		return true;

	Dwarf *shared = is_special_file(directory, name) ? NULL : dwarf_getalt(dwarf);

	if (!shared || shared_dwarf_name(shared) || !has_whole_strings(shared))
		return fail(error, "part of it is in %s, which is missing; install that file",
			    name);
	return true;
}
