#include "cli/debug_options.h"

#include "binary/search.h"

gboolean take_debug_dir(const char *flag G_GNUC_UNUSED, const char *path,
			void *unused G_GNUC_UNUSED, GError **error)
{
	return search_add_debug_folder(path, error);
}

gboolean take_sysroot(const char *flag G_GNUC_UNUSED, const char *path, void *unused G_GNUC_UNUSED,
		      GError **error)
{
	return search_add_sysroot(path, error);
}
