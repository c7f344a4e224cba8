/* This object has no program. It only creates the maps for stacks, which others share. */
#include "live_frames.h"
#include "stack_buffer.h"
