/* Where the indirect jumps of one function can go. */
#pragma once

#include "binary/binary.h"
#include "binary/instruction.h"

struct jump_table {
	uint64_t address;
	bool is_relative; /* Its entries are distances from its start, not addresses. */
	GArray *targets;  /* Of uint64_t, sorted. They are in the function or in a cold part. */
	/*
	 * `overrun` is the label that the next table's first entry would give if it were read as
	 * part of this one, or 0. `next_owner` is the function that has that next table.
	 */
	uint64_t overrun;
	const struct function *next_owner;
};

struct table_start {
	uint64_t address;
	const struct function *owner;
};

/*
 * A quick test of an address that the function's code mentions, since any constant can look like
 * one.
 */
bool jump_table_may_start_at(struct binary *binary, const struct function *function,
			     uint64_t address);

/*
 * Of struct jump_table, by address: the tables that the function refers to. `starts` has a sorted
 * struct table_start for every table in the binary, since only the next table marks where one ends.
 */
GArray *jump_tables_find(struct binary *binary, const struct function *function,
			 GArray *instructions, GArray *starts);

/* Looks at the instructions from `first` to `jump`, which must have no label between them. */
struct jump_shape jump_shape_of(struct binary *binary, const struct instruction *first,
				const struct instruction *jump);

/* One indirect jump whose table the machine found by following its registers. */
struct switch_jump {
	uint64_t jump, table;
	GArray *targets; /* As in a struct jump_table. */
};

/*
 * Of struct switch_form, by jump. It is empty on a machine where jump_tables_find() finds every
 * table.
 */
GArray *switch_forms_find(struct binary *binary, const struct function *function,
			  GArray *instructions);

/* Of struct switch_jump, by jump. */
GArray *switch_jumps_find(struct binary *binary, const struct function *function,
			  GArray *instructions, GArray *starts);
