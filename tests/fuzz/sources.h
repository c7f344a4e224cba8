/* Source lines and inlined calls, for addresses all over the code. */
#pragma once

#include "binary/dwarf/debug_info.h"

#define ADDRESSES 256

static inline void read_sources(struct binary *binary)
{
	owned(debug_info) info = binary ? debug_info_open(binary, NULL) : NULL;
	const struct source_frame *frames;
	uint64_t start, end;

	if (!info)
		return;
	binary_code_range(binary, &start, &end);
	for (uint64_t address = start; address < end; address += (end - start) / ADDRESSES + 1) {
		size_t depth = debug_info_frames(info, address, &frames);

		g_assert(depth <= MAX_SCOPE_DEPTH && debug_info_producer(info, address));
		/* Copying a name makes the sanitizer check every byte of it. */
		for (size_t i = 0; i < depth; i++)
			g_free(g_strdup_printf("%s %s", frames[i].function, frames[i].file));
	}
}
