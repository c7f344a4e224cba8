/* A contextual profile, which is then shown, and must read the same after being written again. */
#include "formats/ctxprof/file.h"
#include "formats/reader.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) yaml = g_string_new(NULL);
	g_autoptr(GString) written = g_string_new(NULL);
	g_autoptr(GString) yaml_again = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	if (!ctxprof_reader.recognizes(data, size) || !ctxprof_reader.show(data, size, yaml, NULL))
		return 0;

	owned(ctxprof_file) file = ctxprof_file_parse(data, size, NULL);

	ctxprof_file_write(file, written);
	if (ctxprof_reader.show((uint8_t *)written->str, written->len, yaml_again, &error))
		g_assert(g_string_equal(yaml, yaml_again));
	else /* The limit on text depends on the file's size, so the smaller file may be refused. */
		g_assert(strstr(error->message, "YAML would pass"));
	return 0;
}
