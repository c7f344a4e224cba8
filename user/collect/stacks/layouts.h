/* Tells BPF what code each process has mapped, and how to unwind it. */
#pragma once

#include "collect/core/recording.h"

struct layouts;

/* Takes the descriptors of the maps unwind_pages and code_layouts. */
struct layouts *layouts_new(int pages, int code_layouts);
void layouts_free(struct layouts *layouts);

/* Call it after the mappings were read and, in an exact capture, after the probes were planted. */
void layouts_describe(struct layouts *layouts, struct member *member);
void layouts_forget(struct layouts *layouts, struct member *member);
