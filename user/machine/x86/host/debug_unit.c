#include "collect/breakpoints/debug_unit.h"

#include <glib.h>

const struct debug_unit debug_unit = {.breakpoint_length = sizeof(long), .hits_leave_vm = true};

/* The resume flag lets any instruction run undisturbed after a hit. */
bool breakpoints_are_safe_in(pid_t thread G_GNUC_UNUSED, uint64_t entry G_GNUC_UNUSED,
			     uint64_t last G_GNUC_UNUSED)
{
	return true;
}
