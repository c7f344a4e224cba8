#include "binary/traced_code.h"

#include "binary/frames.h"
#include "binary/go_table.h"
#include "binary/instruction.h"
#include "binary/state.h"
#include "machine/dwarf_frame.h"
#include "machine/frames.h"

struct path {
	uint64_t address;
	struct stack_state state;
};

/*
 * The first path to reach an instruction decides its rule, so the surest paths go first. The code
 * after a call may never run, and an address that is taken may be that of a label or of data.
 */
enum certainty {
	SURE,
	AFTER_CALL,
	ADDRESS_TAKEN,
	CERTAINTY_COUNT
};

struct tracer {
	struct binary *binary;
	GArray *paths[CERTAINTY_COUNT];
	GHashTable *starts; /* From an address outside all functions to its certainty. */
	uint8_t *visited;   /* A bit for each byte of the file. */
	GArray *rules;
	GHashTable *partial_frames; /* Of struct frame: those whose table omits the epilogues. */
	GHashTable *switches;	    /* The partial frames whose other blocks have been queued. */
};

static const struct frame *frame_around(struct binary *binary, uint64_t address)
{
	GArray *frames = binary_frames(binary);
	size_t rank = array_rank(frames, address);
	const struct frame *frame = rank ? &g_array_index(frames, struct frame, rank - 1) : NULL;

	return frame && address - frame->address < frame->size ? frame : NULL;
}

static bool has_table(const struct tracer *tracer, uint64_t address)
{
	const struct frame *frame = frame_around(tracer->binary, address);

	return frame && !g_hash_table_contains(tracer->partial_frames, frame);
}

/* Whether the table shows the function building a frame but never taking it down. */
static bool omits_epilogues(struct binary *binary, const struct frame *frame)
{
	bool has_grown = false;

	for (Dwarf_Addr address = frame->address, end; address - frame->address < frame->size;
	     address = end) {
		g_autofree Dwarf_Frame *row = NULL;
		unsigned base;
		uint64_t size;

		if (dwarf_cfi_addrframe(binary_frame_rules(binary), address, &row) != 0 ||
		    dwarf_frame_info(row, NULL, &end, NULL) < 0 || end <= address ||
		    !dwarf_frame_end(row, &base, &size) ||
		    (size ? address == frame->address : has_grown))
			return false;
		has_grown |= size > 0;
	}
	return has_grown;
}

static void add_path(struct tracer *tracer, enum certainty certainty, uint64_t address,
		     struct stack_state state)
{
	g_array_append_val(tracer->paths[certainty], ((struct path){address, state}));
}

static void add_start(struct tracer *tracer, enum certainty certainty, uint64_t address)
{
	void *known;

	if (!extent_at(tracer->binary->code_sections, address) ||
	    binary_function_at(tracer->binary, address) ||
	    (g_hash_table_lookup_extended(tracer->starts, GSIZE_TO_POINTER(address), NULL,
					  &known) &&
	     GPOINTER_TO_UINT(known) <= certainty))
		return;
	g_hash_table_insert(tracer->starts, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(certainty));
	add_path(tracer, certainty, address, STACK_AT_ENTRY);
}

static bool is_start(const struct tracer *tracer, uint64_t address)
{
	return g_hash_table_contains(tracer->starts, GSIZE_TO_POINTER(address)) ||
	       array_find(binary_functions(tracer->binary), address);
}

/* False if it was visited before, or needs no visit. */
static bool visit(struct tracer *tracer, uint64_t address)
{
	uint64_t offset;

	if (!binary_address_to_offset(tracer->binary, address, &offset) ||
	    tracer->visited[offset / 8] & 1 << offset % 8 || has_table(tracer, address))
		return false;
	tracer->visited[offset / 8] |= 1 << offset % 8;
	return true;
}

static void add_rule(GArray *rules, const struct instruction *instruction, struct frame_rule rule)
{
	struct traced_rule next = {instruction->address, instruction->address + instruction->length,
				   rule};
	struct traced_rule *last =
		rules->len ? &g_array_index(rules, struct traced_rule, rules->len - 1) : NULL;

	if (last && last->end == next.address && memcmp(&last->rule, &rule, sizeof(rule)) == 0)
		last->end = next.end;
	else
		g_array_append_val(rules, next);
}

/*
 * A jump table's cases have the stack state of the jump. Without reading the table, they are taken
 * to be all the code that nothing falls into.
 */
static void add_cases(struct tracer *tracer, uint64_t jump, struct stack_state state)
{
	const struct frame *frame = frame_around(tracer->binary, jump);

	if (!frame || !g_hash_table_add(tracer->switches, (void *)frame))
		return;

	g_autoptr(GArray) code = array_new(struct instruction);
	instructions_decode(tracer->binary,
			    &(struct function){frame->address, frame->size, .name = ""}, code);
	array_for_each(const struct instruction, instruction, code) {
		uint64_t next = instruction->address + instruction->length;

		if (!instruction_runs_on(instruction) && next - frame->address < frame->size)
			add_path(tracer, ADDRESS_TAKEN, next, state);
	}
}

static void add_ways_on(struct tracer *tracer, const struct instruction *instruction,
			struct stack_state state)
{
	if (instruction->transfer == TRANSFER_CALL)
		add_start(tracer, SURE, instruction->target);
	else if (instruction->data)
		add_start(tracer, ADDRESS_TAKEN, instruction->data);
	if (instruction->transfer == TRANSFER_INDIRECT_JUMP && state.depth != 0)
		add_cases(tracer, instruction->address, state);
	if (!instruction_is_direct_jump(instruction))
		return;
	if (state.depth == 0 && binary_function_at(tracer->binary, instruction->address))
		add_start(tracer, SURE, instruction->target);
	add_path(tracer, SURE, instruction->target, state);
}

static void follow(struct tracer *tracer, struct path path)
{
	const struct machine_frames *frames = tracer->binary->machine->frames;
	struct instruction instruction;

	while (visit(tracer, path.address) &&
	       instruction_decode(tracer->binary, path.address, &instruction)) {
		const struct machine_code code =
			binary_code(tracer->binary, path.address, path.address);

		add_rule(tracer->rules, &instruction, frames->rule_of_state(&path.state));
		add_ways_on(tracer, &instruction, path.state);
		frames->step(&path.state, &code, &instruction);
		path.address += instruction.length;
		if (!instruction_runs_on(&instruction) || is_start(tracer, path.address))
			return;
		if (instruction_is_call(&instruction)) {
			add_path(tracer, AFTER_CALL, path.address, path.state);
			return;
		}
	}
}

static void add_known_start(void *address, void *certainty, void *tracer)
{
	add_path(tracer, GPOINTER_TO_UINT(certainty), GPOINTER_TO_SIZE(address), STACK_AT_ENTRY);
}

static void trace_once(struct tracer *tracer)
{
	g_autofree uint8_t *visited = g_malloc0(tracer->binary->file_size / 8 + 1);

	tracer->visited = visited;
	g_array_set_size(tracer->rules, 0);
	g_hash_table_remove_all(tracer->switches);
	g_hash_table_foreach(tracer->starts, add_known_start, tracer);
	array_for_each(const struct function, function, binary_functions(tracer->binary)) {
		if (!function->is_cold_part && !function->is_plt_stub &&
		    !is_generated_function(function) && !has_table(tracer, function->address))
			add_path(tracer, SURE, function->address, STACK_AT_ENTRY);
	}
	for (enum certainty certainty = SURE; certainty < CERTAINTY_COUNT;) {
		GArray *paths = tracer->paths[certainty];

		if (paths->len == 0) {
			certainty++;
			continue;
		}

		struct path path = g_array_index(paths, struct path, paths->len - 1);
		g_array_set_size(paths, paths->len - 1);
		follow(tracer, path);
		certainty = SURE;
	}
	tracer->visited = NULL;
}

static void add_function(void *address, void *certainty G_GNUC_UNUSED, void *functions)
{
	const struct function function = {GPOINTER_TO_SIZE(address), .name = "",
					  .is_unnamed = true};

	g_array_append_val((GArray *)functions, function);
}

static void give_sizes(struct binary *binary, GArray *traced)
{
	GArray *known = binary_functions(binary);

	g_array_sort(traced, compare_leading_keys);
	for (unsigned i = 0; i < traced->len; i++) {
		struct function *function = &g_array_index(traced, struct function, i);
		const struct extent *code = extent_at(binary->code_sections, function->address);
		size_t next = array_rank(known, function->address);
		uint64_t end = code->address + code->size;

		if (i + 1 < traced->len)
			end = MIN(end, function[1].address);
		if (next < known->len)
			end = MIN(end, g_array_index(known, struct function, next).address);
		function->size = end - function->address;
	}
}

static void trace(struct binary *binary)
{
	if (binary->traced_rules)
		return;
	binary->traced_rules = array_new(struct traced_rule);
	binary->traced_functions = array_new(struct function);
	if (binary_go_table(binary))
		return;

	g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) partial_frames = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) switches = g_hash_table_new(NULL, NULL);
	struct tracer tracer = {binary, .starts = starts, .rules = binary->traced_rules,
				.partial_frames = partial_frames, .switches = switches};
	GElf_Ehdr header;

	array_for_each(const struct frame, frame, binary_frames(binary)) {
		if (binary->machine->frames->tables_may_omit_epilogues &&
		    omits_epilogues(binary, frame))
			g_hash_table_add(partial_frames, (void *)frame);
	}
	for (enum certainty i = SURE; i < CERTAINTY_COUNT; i++)
		tracer.paths[i] = array_new(struct path);
	if (gelf_getehdr(binary->elf, &header))
		add_start(&tracer, SURE, header.e_entry);
	trace_once(&tracer);
	/*
	 * Trace again: at first, a call that never returns may have run on into a function not yet
	 * known.
	 */
	if (g_hash_table_size(starts) > 0)
		trace_once(&tracer);
	for (enum certainty i = SURE; i < CERTAINTY_COUNT; i++)
		g_array_unref(tracer.paths[i]);
	g_array_sort(binary->traced_rules, compare_leading_keys);
	g_hash_table_foreach(starts, add_function, binary->traced_functions);
	give_sizes(binary, binary->traced_functions);
}

GArray *binary_traced_rules(struct binary *binary)
{
	trace(binary);
	return binary->traced_rules;
}

GArray *binary_traced_functions(struct binary *binary)
{
	trace(binary);
	return binary->traced_functions;
}

const struct function *binary_any_function_at(struct binary *binary, uint64_t address)
{
	return binary_function_at(binary, address)
		       ?: function_among(binary_traced_functions(binary), address);
}
