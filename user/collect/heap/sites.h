/* Where the probes of one file's allocator go. */
#pragma once

#include "allocator_site.h"
#include "binary/binary.h"

/* Of struct allocator_site, without costs. Each starts an instruction that is safe to probe. */
GArray *allocator_sites(struct binary *binary);
