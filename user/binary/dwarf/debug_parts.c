#include "binary/dwarf/debug_parts.h"

#include "binary/debug_file.h"
#include "binary/dwarf/package.h"
#include "binary/dwarf/supplement.h"

void binary_visit_debug_parts(struct binary *binary, debug_part_visitor *visit, void *data)
{
	struct binary *debug_file = binary_debug_file(binary);
	owned(supplement) supplement = supplement_find(debug_file ?: binary);
	g_autoptr(GPtrArray) packages = packages_find(binary);

	if (debug_file) {
		g_autofree char *name = g_strconcat(binary_id(binary), DEBUG_SUFFIX, NULL);

		visit(name, binary_fd(debug_file), binary_path(debug_file), data);
	}
	if (supplement && supplement->file) {
		g_autofree char *name = g_strconcat(supplement->id, DEBUG_SUFFIX, NULL);

		visit(name, supplement->file->fd, supplement->file->path, data);
	}
	if (packages->len > 0) {
		g_autofree char *name = g_strconcat(binary_id(binary), PACKAGE_SUFFIX, NULL);
		const struct side_file *file = ((struct package *)packages->pdata[0])->file;

		visit(name, file->fd, file->path, data);
	}
}

size_t copy_name_id_length(const char *copy_name)
{
	const char *dot = strrchr(copy_name, '.');

	return dot && (strcmp(dot, DEBUG_SUFFIX) == 0 || strcmp(dot, PACKAGE_SUFFIX) == 0)
		       ? (size_t)(dot - copy_name)
		       : strlen(copy_name);
}
