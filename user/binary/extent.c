#include "binary/extent.h"

const struct extent *extent_at(GArray *extents, uint64_t address)
{
	size_t rank = array_rank(extents, address);
	const struct extent *extent =
		rank ? &g_array_index(extents, struct extent, rank - 1) : NULL;

	return extent && address - extent->address < extent->size ? extent : NULL;
}
