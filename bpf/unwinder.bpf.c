/* No program: only the maps that the others borrow when a capture wants stacks. */
#include "live_frames.h"
#include "stack_buffer.h"
