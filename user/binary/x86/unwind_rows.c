#include "binary/unwind_rows.h"

#include <dwarf.h>

#include "binary/dwarf/view.h"
#include "binary/frames.h"
#include "binary/go_table.h"
#include "binary/traced_code.h"

#define WORD 8

/* As DWARF numbers them. */
#define REGISTER_BP 6
#define REGISTER_SP 7
#define REGISTER_RETURN_ADDRESS 16

struct register_rule {
	Dwarf_Op storage[3];
	Dwarf_Op *operations;
	size_t count; /* 0 if the register was not saved. */
};

static bool read_register_rule(Dwarf_Frame *frame, int number, struct register_rule *rule)
{
	return dwarf_frame_register(frame, number, rule->storage, &rule->operations,
				    &rule->count) == 0;
}

/* 0 unless `bytes` is from 1 to `most` whole words. */
static uint32_t in_words(uint64_t bytes, uint32_t most)
{
	return bytes % WORD == 0 && bytes / WORD <= most ? bytes / WORD : 0;
}

/* How far below the frame's end the register is saved; 0 if it is elsewhere. */
static uint32_t words_below_end(const struct register_rule *rule)
{
	return rule->count == 2 && rule->operations[0].atom == DW_OP_call_frame_cfa &&
			       rule->operations[1].atom == DW_OP_plus_uconst
		       ? in_words(-rule->operations[1].number, MAX_BP_WORDS)
		       : 0;
}

/* As OpenSSL's assembly does when it aligns the stack. */
static bool keeps_sp_on_stack(const Dwarf_Op *end, size_t count)
{
	return count == 3 && end[0].atom == DW_OP_breg7 && end[1].atom == DW_OP_deref &&
	       end[2].atom == DW_OP_plus_uconst && end[2].number == WORD &&
	       in_words(end->number, MAX_FRAME_WORDS) * WORD == end->number;
}

static struct frame_rule translate(Dwarf_Frame *frame)
{
	const struct frame_rule unknown = {.kind = FRAME_UNKNOWN};
	struct register_rule return_address, bp;
	Dwarf_Op *end;
	size_t count;

	if (!read_register_rule(frame, REGISTER_RETURN_ADDRESS, &return_address))
		return unknown;
	if (return_address.count == 0)
		return (struct frame_rule){.kind = FRAME_OUTERMOST};
	if (words_below_end(&return_address) != 1 || !read_register_rule(frame, REGISTER_BP, &bp) ||
	    dwarf_frame_cfa(frame, &end, &count) != 0)
		return unknown;

	struct frame_rule rule = {.bp_words = words_below_end(&bp)};
	bool is_bp_known = bp.count == 0 || rule.bp_words;
	if (is_bp_known && keeps_sp_on_stack(end, count)) {
		rule.kind = FRAME_SAVED_SP;
		rule.frame_words = end->number / WORD;
		return rule;
	}
	if (count == 2 && end[0].atom == DW_OP_breg6 && end[1].atom == DW_OP_deref) {
		rule.kind = FRAME_REALIGNED;
		rule.frame_words = in_words(-end->number, MAX_FRAME_WORDS);
	} else if (count == 1 && end->atom == DW_OP_bregx && is_bp_known &&
		   (end->number == REGISTER_SP || end->number == REGISTER_BP)) {
		rule.kind = end->number == REGISTER_SP ? FRAME_ABOVE_SP : FRAME_ABOVE_BP;
		rule.frame_words = in_words(end->number2, MAX_FRAME_WORDS);
	}
	return rule.frame_words ? rule : unknown;
}

struct builder {
	GArray *rows, *frames, *traced;
	uint64_t base;
	Dwarf_CFI *tables[2];
	const struct go_table *go_table;
};

/* What Go's linker would have written into .debug_frame, had it not been told to strip. */
static bool go_rule_at(const struct go_table *table, uint64_t address, uint64_t *end,
		       struct frame_rule *rule)
{
	struct go_function function;
	struct go_run run;

	if (!table || !go_function_at(table, address, &function) ||
	    !go_run_at(table, &function, function.stack_depths, address, &run))
		return false;
	*end = MIN(*end, run.end);
	rule->frame_words = in_words((uint64_t)run.value + WORD, MAX_FRAME_WORDS);
	rule->kind = rule->frame_words ? FRAME_ABOVE_SP : FRAME_UNKNOWN;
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

/* Also says where the rule ends. */
static struct frame_rule rule_at(const struct builder *builder, const struct function *function,
				 uint64_t address, uint64_t *end)
{
	*end = function->address + function->size;
	/* Some linkers give stubs no rules. A stub pushes only on its way to the lazy binder. */
	if (function->is_plt_stub)
		return (struct frame_rule){.kind = FRAME_ABOVE_SP, .frame_words = 1};
	for (size_t i = 0; i < G_N_ELEMENTS(builder->tables); i++) {
		g_autofree Dwarf_Frame *frame = NULL;
		Dwarf_Addr rule_end;

		if (dwarf_cfi_addrframe(builder->tables[i], address, &frame) != 0 ||
		    dwarf_frame_info(frame, NULL, &rule_end, NULL) != REGISTER_RETURN_ADDRESS ||
		    rule_end <= address)
			continue;
		*end = MIN(*end, rule_end);
		return translate(frame);
	}

	struct frame_rule rule = {0};
	if (go_rule_at(builder->go_table, address, end, &rule))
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
					 marks.whole_function - builder->base,
					 rule_at(builder, function, address, &end)};

		if (row.rule.kind == FRAME_UNKNOWN && !marks.is_counted &&
		    is_generated_function(function))
			row.rule = RULE_OF_FRAME_POINTERS;
		row.rule.is_counted = marks.is_counted;
		row.rule.is_root = marks.is_root;
		add_row(builder, row);
	}
	add_row(builder, (struct unwind_row){.address = address - builder->base});
}

/* Those from `*next` on that start before `limit`. */
static void add_traced_functions(const struct builder *builder, GArray *functions, unsigned *next,
				 uint64_t limit, bool is_marked)
{
	for (; *next < functions->len; ++*next) {
		const struct function *function = &g_array_index(functions, struct function, *next);

		if (function->address >= limit)
			return;
		add_function(builder, function,
			     (struct function_marks){.whole_function = is_marked ? function->address
										 : builder->base});
	}
}

GArray *binary_unwind_rows(struct binary *binary, function_marker *mark, void *data)
{
	struct binary *holder = binary_debug_file(binary) ?: binary;
	owned(dwarf_view) view = dwarf_view_read(binary_fd(holder), binary_elf(holder),
						 SECTIONS_OF_FRAMES, "", NULL);
	Dwarf *dwarf = view ? dwarf_view_begin(view, holder) : NULL;
	struct builder builder = {.rows = array_new(struct unwind_row),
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
		const struct function_marks unmarked = {.whole_function = builder.base};

		add_traced_functions(&builder, traced, &next_traced, function->address, mark);
		add_function(&builder, function, mark ? mark(function, data) : unmarked);
	}
	add_traced_functions(&builder, traced, &next_traced, UINT64_MAX, mark);
	return builder.rows;
}
