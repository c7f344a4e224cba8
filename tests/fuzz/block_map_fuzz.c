/* The content of the section that clang's -fbasic-block-address-map writes. */
#include "formats/layout/block_map.h"
#include "fuzz.h"

static void check_blocks(const struct mapped_function *function)
{
	uint64_t previous = 0;
	bool has_entry = false;

	array_for_each(const struct mapped_block, block, function->blocks) {
		g_assert(block->address >= previous && block->size <= UINT64_MAX - block->address);
		has_entry |= block->address == function->address;
		previous = block->address;
	}
	g_assert(has_entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GBytes) section = g_bytes_new_static(data, size);
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) functions = block_map_parse(section, &error);
	size_t blocks = 0;

	g_assert(!functions != !error);
	if (!functions)
		return 0;
	array_for_each(const struct mapped_function, function, functions) {
		check_blocks(function);
		blocks += function->blocks->len;
	}
	g_assert(blocks <= size);
	return 0;
}
