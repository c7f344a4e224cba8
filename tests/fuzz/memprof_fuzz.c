/* An indexed MemProf file, which is then shown. */
#include "formats/reader.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) yaml = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	if (memprof_reader.show(data, size, yaml, &error))
		g_assert(g_str_has_suffix(yaml->str, "...\n"));
	else
		g_assert(error && yaml->len == 0);
	return 0;
}
