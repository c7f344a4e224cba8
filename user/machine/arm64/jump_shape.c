#include <glib.h>

#include "machine/arm64/operations.h"

struct jump_shape arm64_jump_shape(const struct machine_code *code G_GNUC_UNUSED,
				   const struct instruction *first G_GNUC_UNUSED,
				   const struct instruction *jump G_GNUC_UNUSED)
{
	return (struct jump_shape){JUMP_BY_POINTER, 0};
}
