/* Where the probes of one file's allocator go. */
#pragma once

#include "allocator_site.h"
#include "binary/binary.h"

/* Returns an array of struct allocator_site, with no costs yet. Each is safe to probe. */
GArray *allocator_sites(struct binary *binary);
