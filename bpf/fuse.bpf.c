/* No program: only the maps that probes under a budget borrow. */
#include "fuse.h"
