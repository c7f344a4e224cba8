/* DWARF in the binary itself. */
#include "fuzz.h"
#include "sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	owned(binary) binary = binary_of_bytes(data, size);

	read_sources(binary);
	return 0;
}
