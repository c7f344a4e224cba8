/* From an address in Go code to its source, without DWARF. */
#pragma once

#include "binary/dwarf/source_frame.h"
#include "binary/go_table.h"

/* Fills in up to MAX_SCOPE_DEPTH frames, outermost first, and returns their number. */
size_t go_frames(const struct go_table *table, uint64_t address, struct source_frame *frames);
