#include "formats/reader.h"

#include <inttypes.h>

#define YAML_ALWAYS_ALLOWED (UINT64_C(16) << 20)
#define YAML_BYTES_PER_BYTE 2000
#define YAML_SIZE_LIMIT (UINT64_C(4) << 30)

static const struct reader *const readers[] = {
#define READER(name) &name##_reader,
#include "formats/readers.def"
#undef READER
};

const struct reader *reader_for(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
		if (readers[i]->recognizes(data, size))
			return readers[i];
	return NULL;
}

const struct reader *reader_for_path(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);

	for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
		if (readers[i]->file_prefix && g_str_has_prefix(name, readers[i]->file_prefix))
			return readers[i];
	return NULL;
}

bool reader_check_yaml_size(uint64_t yaml_size, size_t file_size, GError **error)
{
	uint64_t limit =
		MIN(YAML_ALWAYS_ALLOWED + YAML_BYTES_PER_BYTE * file_size, YAML_SIZE_LIMIT);

	return yaml_size <= limit ||
	       fail(error, "its YAML would pass %" PRIu64 " MiB, the limit for a file of its size",
		    limit >> 20);
}
