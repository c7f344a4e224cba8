/* Source frames for locations in any module of a profile. Files are opened when first needed. */
#pragma once

#include "formats/format.h"
#include "report/annotator.h"

struct symbolizer;

/* Fails if --binary names a file that the profile lacks. */
struct symbolizer *symbolizer_new(const struct export_job *job, GError **error);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_OWNED(symbolizer, symbolizer_free)

/* Never NULL, even for module 0. */
const struct module_code *symbolizer_code(struct symbolizer *symbolizer, uint32_t number);

/*
 * As debug_info_frames(), but the outermost frame has its function's symbol where DWARF has no
 * linkage name, as with GCC's static functions.
 */
size_t symbolizer_frames(struct symbolizer *symbolizer, location_t location,
			 const struct source_frame **frames);

/*
 * Returns why frames were missing and the cure, or NULL. It considers only the modules that
 * --module chose, or else the main executables.
 */
const char *symbolizer_fault(const struct symbolizer *symbolizer);
