#include "formats/bolt/debug_info.h"

#include <dwarf.h>
#include <fcntl.h>

#include "binary/dwarf/attribute.h"
#include "binary/dwarf/package.h"
#include "binary/section_content.h"

/* GNU's older way to mark a compressed section. */
#define GNU_PREFIX ".zdebug_"

bool bolt_has_debug_info(const struct binary *binary)
{
	return section_named(binary_elf(binary), ".debug_info", NULL) ||
	       section_named(binary_elf(binary), GNU_PREFIX "info", NULL);
}

static bool is_compressed(const Elf64_Shdr *section, const char *name)
{
	return section->sh_type != SHT_NOBITS &&
	       (section->sh_flags & SHF_COMPRESSED || g_str_has_prefix(name, GNU_PREFIX));
}

static bool has_compressed_sections(Elf *elf)
{
	GElf_Shdr header;

	sections_for_each(section, header, elf) {
		if (is_compressed(&header, section_name(elf, &header)))
			return true;
	}
	return false;
}

bool bolt_has_compressed_sections(const struct binary *binary)
{
	return has_compressed_sections(binary_elf(binary));
}

static bool decompress_section(const struct binary *binary, struct file_image *image,
			       Elf64_Shdr *section)
{
	Elf *elf = binary_elf(binary);
	Elf_Scn *stored = elf_getscn(elf, section - (Elf64_Shdr *)(void *)image->sections->data);
	g_autoptr(GBytes) plain =
		stored ? section_content(binary_fd(binary), elf, stored, NULL) : NULL;
	Elf64_Chdr header = {.ch_addralign = 1};

	if (!plain)
		return false;
	if (section->sh_flags & SHF_COMPRESSED)
		memcpy(&header, file_image_content(image, section),
		       MIN(sizeof(header), section->sh_size));
	file_image_replace(image, section, g_bytes_get_data(plain, NULL), g_bytes_get_size(plain));
	section->sh_flags &= ~SHF_COMPRESSED;
	section->sh_addralign = header.ch_addralign;
	return true;
}

struct file_image *bolt_decompress_sections(const struct binary *binary, GError **error)
{
	owned(file_image) image = file_image_read(binary, error);

	if (!image)
		return NULL;
	array_for_each(Elf64_Shdr, section, image->sections) {
		g_autofree char *name = g_strdup(file_image_section_name(image, section));

		if (is_compressed(section, name) && !decompress_section(binary, image, section))
			return fail_null(error,
					 "section %s of %s is damaged; build it again, without -gz",
					 name, binary_path(binary));
		if (g_str_has_prefix(name, GNU_PREFIX)) {
			name[1] = '.';
			file_image_rename(image, section, name + 1);
		}
	}
	return g_steal_pointer(&image);
}

static bool is_compressed_file(const char *path)
{
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;

	owned(side_file) file = side_file_new(open(path, O_RDONLY | O_CLOEXEC), path);
	return has_compressed_sections(file->elf);
}

static bool check_split_unit(Dwarf_Die *skeleton, struct split_places places, GError **error)
{
	Dwarf_Attribute name;

	if (!dwarf_attr(skeleton, DW_AT_dwo_name, &name) &&
	    !dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &name))
		return true;
	/*
	 * BOLT cannot change a name in this form, so the output would still refer to the old .dwo
	 * file.
	 */
	if (name.code == DW_AT_dwo_name && name.form == DW_FORM_strp)
		return fail(error, "it is GCC's DWARF 5; compile with -gdwarf-4");
	if (places.has_own_sources)
		return true;

	g_autofree char *folder =
		g_canonicalize_filename(attribute_own_text(skeleton, DW_AT_comp_dir) ?: "", NULL);
	g_autofree char *path =
		g_canonicalize_filename(attribute_own_text(skeleton, name.code) ?: "", folder);
	g_autofree char *written = g_strconcat(path, ".dwo", NULL);

	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return fail(error, "%s is missing; put it back", path);
	if (is_compressed_file(path))
		return fail(error, "%s is compressed; compile without -gz", path);
	/*
	 * BOLT would replace the .dwo.dwo file of an earlier output. The new one has the same id,
	 * so a debugger would silently use the wrong one.
	 */
	if (!places.has_own_output && g_file_test(written, G_FILE_TEST_EXISTS))
		return fail(error,
			    "an earlier output needs %s, which would be replaced; delete the "
			    "*.dwo.dwo files",
			    written);
	return true;
}

static bool check_split_units(const struct binary *binary, struct split_places places,
			      GError **error)
{
	unsigned needed = SECTIONS_OF_SPLIT_UNITS | 1 << SECTION_LINE_STR;
	owned(dwarf_view) view =
		dwarf_view_read(binary_fd(binary), binary_elf(binary), needed, "", NULL);
	g_autofree char *package = g_strconcat(binary_path(binary), PACKAGE_SUFFIX, NULL);
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;

	if (is_compressed_file(package))
		return fail(error, "%s is compressed; move it away", package);
	if (!view || !dwarf_view_begin(view, binary))
		return true;
	while (dwarf_get_units(view->dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0) {
		if (die.cu && !check_split_unit(&die, places, error))
			return false;
	}
	return true;
}

bool bolt_require_updatable(const struct binary *binary, struct split_places places, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (bolt_has_debug_info(binary) &&
	    (section_named(binary_elf(binary), ".gnu_debugaltlink", NULL) ||
	     section_named(binary_elf(binary), ".debug_sup", NULL)))
		return fail(
			error,
			"BOLT would lose the debug info that dwz moved out of %s; run dwz after "
			"optimize, or drop the debug info with -- -update-debug-sections=0",
			binary_path(binary));
	/*
	 * A split unit keeps its addresses in .debug_addr, so a file without that section has none.
	 */
	if (!debug_section_named(binary_elf(binary), ".debug_addr") ||
	    check_split_units(binary, places, &cause))
		return true;
	return fail(
		error,
		"BOLT would spoil the split debug info of %s: %s, or build without -gsplit-dwarf, "
		"or drop the debug info with -- -update-debug-sections=0",
		binary_path(binary), cause->message);
}

void bolt_drop_stale_debug_info(struct file_image *output)
{
	for (const char *const *name = (const char *[]){".gnu_debuglink", ".gnu_debugdata", NULL};
	     *name; name++) {
		Elf64_Shdr *section = file_image_section(output, *name);
		g_autofree char *retired = g_strconcat(".bolt.org", *name, NULL);

		if (section)
			file_image_rename(output, section, retired);
	}
}
