/* Compressed sections, and split DWARF in a package, which is the binary again. */
#include "fuzz.h"
#include "sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(folder, "app", NULL);
	g_autofree char *package = g_strconcat(path, ".dwp", NULL);

	g_unsetenv("DEBUGINFOD_URLS");
	if (!g_file_set_contents_full(path, (const char *)data, size, 0, 0600, NULL) ||
	    symlink(path, package) != 0)
		abort();

	owned(binary) binary = binary_open(path, NULL);
	read_sources(binary);
	unlink(package);
	unlink(path);
	rmdir(folder);
	return 0;
}
