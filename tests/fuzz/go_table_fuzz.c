/* Go's own table: names, sizes, lines and inlined calls. */
#include "fuzz.h"
#include "sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	owned(binary) binary = binary_of_bytes(data, size);

	if (binary)
		binary_functions(binary);
	read_sources(binary);
	return 0;
}
