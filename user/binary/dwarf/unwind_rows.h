/* A file's rules for unwinding, from .eh_frame or .debug_frame, in the form that BPF can follow. */
#pragma once

#include "binary/binary.h"
#include "unwinding.h"

struct function_marks {
	uint64_t parent_function; /* Its address. */
	bool is_counted, is_root;
};

typedef struct function_marks function_marker(const struct function *function, void *data);

/* Of struct unwind_row, by address. `mark` may be NULL, and then no row names its function. */
GArray *binary_unwind_rows(struct binary *binary, function_marker *mark, void *data);
