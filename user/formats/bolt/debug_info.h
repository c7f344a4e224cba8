/* Keeping the debug info right while BOLT moves the code that it describes. */
#pragma once

#include "formats/bolt/file_image.h"

bool bolt_has_debug_info(const struct binary *binary);

/* BOLT updates only sections that are not compressed. */
bool bolt_has_compressed_sections(const struct binary *binary);
/* Returns a copy of the file in which no section is compressed. */
struct file_image *bolt_decompress_sections(const struct binary *binary, GError **error);

/* Whether the user tells BOLT where to read .dwo files, and where to write them. */
struct split_places {
	bool has_own_sources, has_own_output;
};

/* Fails, naming the cure, for split or shared DWARF that BOLT gets wrong without a word. */
bool bolt_require_updatable(const struct binary *binary, struct split_places places,
			    GError **error);

/* Removes the debug info that BOLT does not update, which would describe the old addresses. */
void bolt_drop_stale_debug_info(struct file_image *output);
