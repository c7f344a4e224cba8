#include "binary/dwarf/unwind_rows.h"

#include "binary/dwarf/view.h"
#include "binary/frames.h"
#include "binary/go_table.h"
#include "binary/traced_code.h"
#include "machine/frames.h"
#include "machine/machine.h"

struct builder {
	const struct machine_frames *machine;
	GArray *rows, *frames, *traced;
	uint64_t base;
	Dwarf_CFI *tables[2];
	const struct go_table *go_table;
};

/* The rule from Go's own table, which a stripped Go program has in place of .debug_frame. */
static bool go_rule_at(const struct builder *builder, uint64_t address, uint64_t *end,
		       struct frame_rule *rule)
{
	const struct go_table *table = builder->go_table;
	struct go_function function;
	struct go_run run;

	if (!table || !go_function_at(table, address, &function) ||
	    !go_run_at(table, &function, function.stack_depths, address, &run))
		return false;
	*end = MIN(*end, run.end);
	*rule = builder->machine->rule_of_depth(run.value);
	if (function.is_outermost)
		*rule = (struct frame_rule){.kind = FRAME_OUTERMOST};
	return true;
}

static struct frame_rule traced_rule_at(GArray *rules, uint64_t address, uint64_t *end)
{
	size_t next = array_rank(rules, address);
	const struct traced_rule *traced =
		next ? &g_array_index(rules, struct traced_rule, next - 1) : NULL;

	if (next < rules->len)
		*end = MIN(*end, g_array_index(rules, struct traced_rule, next).address);
	if (!traced || address >= traced->end)
		return (struct frame_rule){.kind = FRAME_UNKNOWN};
	*end = MIN(*end, traced->end);
	return traced->rule;
}

/* Sets *end to where the rule stops applying. */
static struct frame_rule rule_at(const struct builder *builder, const struct function *function,
				 uint64_t address, uint64_t *end)
{
	*end = function->address + function->size;
	/* Some linkers give stubs no rules. A stub pushes only on its way to the lazy binder. */
	if (function->is_plt_stub)
		return builder->machine->rule_of_depth(0);
	/*
	 * A traced rule comes first, since code with a table is traced only if the table is
	 * incomplete.
	 */
	if (builder->machine->tables_may_omit_epilogues) {
		struct frame_rule traced = traced_rule_at(builder->traced, address, end);

		if (traced.kind != FRAME_UNKNOWN)
			return traced;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(builder->tables); i++) {
		g_autofree Dwarf_Frame *frame = NULL;
		Dwarf_Addr rule_end;

		if (dwarf_cfi_addrframe(builder->tables[i], address, &frame) != 0 ||
		    dwarf_frame_info(frame, NULL, &rule_end, NULL) !=
			    builder->machine->return_address_column ||
		    rule_end <= address)
			continue;
		*end = MIN(*end, rule_end);
		return builder->machine->rule_of_dwarf(frame);
	}

	struct frame_rule rule = {0};
	if (go_rule_at(builder, address, end, &rule))
		return rule;

	/* Rules may start again further on, as they do for the child in clone(). */
	GArray *frames = builder->frames;
	size_t next = array_rank(frames, address);
	if (next < frames->len)
		*end = MIN(*end, g_array_index(frames, struct frame, next).address);
	return traced_rule_at(builder->traced, address, end);
}

static void add_row(const struct builder *builder, struct unwind_row row)
{
	GArray *rows = builder->rows;
	struct unwind_row *last = &g_array_index(rows, struct unwind_row, rows->len - 1);

	if (last->address == row.address)
		*last = row;
	else if (last->function != row.function ||
		 memcmp(&last->rule, &row.rule, sizeof(row.rule)) != 0)
		g_array_append_val(rows, row);
}

static void add_function(const struct builder *builder, const struct function *function,
			 struct function_marks marks)
{
	uint64_t address = function->address, end;

	if (address < builder->base || address - builder->base + function->size >= INT32_MAX)
		return;
	for (; function_covers(function, address); address = end) {
		struct unwind_row row = {address - builder->base,
					 marks.parent_function - builder->base,
					 rule_at(builder, function, address, &end)};

		if (row.rule.kind == FRAME_UNKNOWN && !marks.is_counted &&
		    is_generated_function(function))
			row.rule = builder->machine->frame_pointer_rule;
		row.rule.is_counted = marks.is_counted;
		row.rule.is_root = marks.is_root;
		add_row(builder, row);
	}
	add_row(builder, (struct unwind_row){.address = address - builder->base});
}

/* Adds the functions from index `*next` on that start before `limit`. */
static void add_traced_functions(const struct builder *builder, GArray *functions, unsigned *next,
				 uint64_t limit, bool is_marked)
{
	for (; *next < functions->len; ++*next) {
		const struct function *function = &g_array_index(functions, struct function, *next);

		if (function->address >= limit)
			return;
		add_function(builder, function,
			     (struct function_marks){.parent_function = is_marked
										? function->address
										: builder->base});
	}
}

GArray *binary_unwind_rows(struct binary *binary, function_marker *mark, void *data)
{
	struct binary *holder = binary_debug_file(binary) ?: binary;
	owned(dwarf_view) view = dwarf_view_read(binary_fd(holder), binary_elf(holder),
						 SECTIONS_OF_FRAMES, "", NULL);
	Dwarf *dwarf = view ? dwarf_view_begin(view, holder) : NULL;
	struct builder builder = {.machine = binary_machine(binary)->frames,
				  .rows = array_new(struct unwind_row),
				  .frames = binary_frames(binary),
				  .traced = binary_traced_rules(binary),
				  .tables = {binary_frame_rules(binary), dwarf_getcfi(dwarf)},
				  .go_table = binary_go_table(binary)};
	GArray *traced = binary_traced_functions(binary);
	unsigned next_traced = 0;
	uint64_t end;

	binary_code_range(binary, &builder.base, &end);
	g_array_set_size(builder.rows, 1);
	array_for_each(const struct function, function, binary_functions(binary)) {
		const struct function_marks unmarked = {.parent_function = builder.base};

		add_traced_functions(&builder, traced, &next_traced, function->address, mark);
		add_function(&builder, function, mark ? mark(function, data) : unmarked);
	}
	add_traced_functions(&builder, traced, &next_traced, UINT64_MAX, mark);
	return builder.rows;
}
