#include "binary/go_table.h"

#include "binary/relocations.h"
#include "binary/sections.h"
#include "binary/state.h"

#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1
#define WORD 8
#define LONGEST_HEADER 256
#define NO_OFFSET UINT32_MAX

/* Go's PCDATA_InlTreeIndex and FUNCDATA_InlTree, which describe inlined calls. */
#define LIST_OF_INLINED_CALLS 2
#define DATA_OF_INLINED_CALLS 3
#define FLAG_OUTERMOST 1

/* Far more than the longest function has. */
#define MAX_RUNS (1 << 16)

/*
 * Word offsets in the runtime's `moduledata`. Word 0 points to the table, and five slices to its
 * parts.
 */
#define MODULE_NAMES 1
#define MODULE_UNIT_FILES 4
#define MODULE_FILE_NAMES 7
#define MODULE_RUNS 10
#define MODULE_FUNCTIONS 13
#define MODULE_TEXT 22
/*
 * The field `gofunc` is in this range. It has moved without a new table version, so each is tried.
 */
#define MODULE_FIRST_INLINE_BASE 38
#define MODULE_LAST_INLINE_BASE 46
#define CALLS_TRIED 16

static uint64_t module_word(struct binary *binary, uint64_t module, unsigned index)
{
	uint64_t value = 0;

	binary_pointer_at(binary, module + index * WORD, &value);
	return value;
}

static struct byte_cursor bytes_at(struct binary *binary, uint64_t address, uint64_t size)
{
	struct byte_cursor bytes = {0};

	bytes.data = binary_bytes_up_to(binary, address, size, &bytes.size);
	return bytes;
}

static struct byte_cursor module_slice(struct binary *binary, uint64_t module, unsigned index,
				       unsigned element_size)
{
	return bytes_at(binary, module_word(binary, module, index),
			module_word(binary, module, index + 1) * element_size);
}

/*
 * The table is found through `moduledata`, since an external linker gives it no section of its own.
 */
static bool read_module(struct binary *binary, uint64_t module, struct go_table *table)
{
	uint64_t start = module_word(binary, module, 0);

	if (module_word(binary, module, MODULE_NAMES) - start - 1 >= LONGEST_HEADER)
		return false;

	struct byte_cursor header = bytes_at(binary, start, 2 * WORD);
	uint32_t magic = byte_cursor_take(&header, 6);	/* Two zeros follow it. */
	uint8_t quantum = byte_cursor_take(&header, 2); /* The size of a pointer follows it. */

	if (magic != MAGIC_OF_1_18 && magic != MAGIC_OF_1_20)
		return false;
	*table = (struct go_table){
		.binary = binary,
		.names = module_slice(binary, module, MODULE_NAMES, 1),
		.unit_files = module_slice(binary, module, MODULE_UNIT_FILES, 4),
		.file_names = module_slice(binary, module, MODULE_FILE_NAMES, 1),
		.runs = module_slice(binary, module, MODULE_RUNS, 1),
		.functions = module_slice(binary, module, MODULE_FUNCTIONS, 1),
		.function_count = byte_cursor_take(&header, WORD),
		.text = module_word(binary, module, MODULE_TEXT),
		.quantum = MAX(quantum, 1),
		.has_start_lines = magic == MAGIC_OF_1_20,
	};
	return table->function_count < table->functions.size / WORD &&
	       extent_at(binary->code_sections, table->text);
}

static uint32_t number_at(const struct byte_cursor *numbers, uint64_t index)
{
	struct byte_cursor number = byte_cursor_at(numbers, index * 4);

	return byte_cursor_take(&number, 4);
}

/* `functions` starts with a pair for each function: the offsets of its code and of its record. */
static uint64_t function_address(const struct go_table *table, uint64_t index)
{
	return table->text + number_at(&table->functions, 2 * index);
}

/* In a hostile file, overlapping functions could make us read one long list again for each. */
static bool has_ordered_functions(const struct go_table *table)
{
	for (uint64_t i = 0; i < table->function_count; i++) {
		if (function_address(table, i) > function_address(table, i + 1))
			return false;
	}
	return function_address(table, table->function_count) - table->text <=
	       table->binary->file_size;
}

/*
 * Tests a guess at inline_base. If it is right, calls point to the start of a name, and to a site
 * within their function.
 */
static bool has_sound_inlined_calls(const struct go_table *table)
{
	struct go_function function;
	struct go_inlined_call call;
	struct go_run first;
	unsigned sound = 0;

	for (uint32_t i = 0; i < table->function_count && sound < CALLS_TRIED; i++) {
		if (!go_function_read(table, i, &function) ||
		    !go_run_at(table, &function, function.inlined_calls, function.address,
			       &first) ||
		    first.value >= 0 ||
		    first.end >= function.address + go_function_size(table, &function))
			continue;
		if (!go_inlined_call_at(table, &function, first.end, &call))
			return false;
		/* Zeroed memory would point to the first name too, so that proves nothing. */
		if (call.name == (const char *)table->names.data)
			continue;
		if (call.name[-1])
			return false;
		sound++;
	}
	return sound > 0;
}

static void find_inline_base(struct go_table *table, uint64_t module)
{
	for (unsigned i = MODULE_FIRST_INLINE_BASE; i <= MODULE_LAST_INLINE_BASE; i++) {
		table->inline_base = module_word(table->binary, module, i);
		if (has_sound_inlined_calls(table))
			return;
	}
	table->inline_base = 0;
}

/*
 * Go's own linker puts this first in the data. It still shows after a stripper has garbled the
 * names of the sections.
 */
static bool starts_with_build_info(struct binary *binary, const GElf_Phdr *segment)
{
	static const char mark[] = "\xff Go buildinf:";
	const uint8_t *bytes = binary_bytes(binary, segment->p_vaddr, strlen(mark));

	return bytes && memcmp(bytes, mark, strlen(mark)) == 0;
}

static struct go_table *find_table(struct binary *binary)
{
	uint64_t words_left = binary->file_size / WORD;
	bool has_section = section_named(binary->elf, ".go.buildinfo", NULL);
	struct go_table table;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W) ||
		    !(has_section || starts_with_build_info(binary, &segment)))
			continue;
		for (uint64_t offset = 0; offset < segment.p_filesz && words_left;
		     offset += WORD, words_left--) {
			uint64_t module = (segment.p_vaddr + offset) / WORD * WORD;

			if (!read_module(binary, module, &table))
				continue;
			if (!has_ordered_functions(&table))
				return NULL;
			find_inline_base(&table, module);
			return g_memdup2(&table, sizeof(table));
		}
	}
	return NULL;
}

const struct go_table *binary_go_table(struct binary *binary)
{
	if (!binary->has_sought_go_table)
		binary->go_table = find_table(binary);
	binary->has_sought_go_table = true;
	return binary->go_table;
}

const char *go_text(const struct byte_cursor *strings, uint32_t offset)
{
	struct byte_cursor text = byte_cursor_at(strings, offset);

	text.size = MIN(text.size, (uint64_t)offset + LONGEST_NAME);
	return byte_cursor_text(&text);
}

bool go_function_read(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct byte_cursor record = byte_cursor_at(
		&table->functions, number_at(&table->functions, 2 * (uint64_t)index + 1));

	function->address = function_address(table, index);
	function->limit = function_address(table, index + 1);
	byte_cursor_take(&record, 4); /* The offset of its code, again. */
	function->name = go_text(&table->names, byte_cursor_take(&record, 4));
	byte_cursor_take(&record, 8); /* The size of its arguments, and where it runs defers. */
	function->stack_depths = byte_cursor_take(&record, 4);
	function->files = byte_cursor_take(&record, 4);
	function->lines = byte_cursor_take(&record, 4);

	uint64_t list_count = byte_cursor_take(&record, 4);
	function->first_file = byte_cursor_take(&record, 4);
	function->start_line = table->has_start_lines ? byte_cursor_take(&record, 4) : 0;
	byte_cursor_take(&record, 1); /* Which of the runtime's special functions it is. */
	function->is_outermost = byte_cursor_take(&record, 2) & FLAG_OUTERMOST;

	uint64_t data_count = byte_cursor_take(&record, 1);
	struct byte_cursor lists = byte_cursor_slice(&record, 4 * list_count);
	struct byte_cursor data = byte_cursor_slice(&record, 4 * data_count);

	function->inlined_calls = number_at(&lists, LIST_OF_INLINED_CALLS);
	function->inline_offset = data_count > DATA_OF_INLINED_CALLS
					  ? number_at(&data, DATA_OF_INLINED_CALLS)
					  : NO_OFFSET;
	return !record.overrun && function->name && *function->name &&
	       function->address < function->limit;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint32_t low = 0, high = table->function_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (function_address(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && go_function_read(table, low - 1, function) &&
	       address >= function->address && address < function->limit;
}

uint64_t go_function_size(const struct go_table *table, const struct go_function *function)
{
	struct go_run last;

	go_run_at(table, function, function->stack_depths, function->limit, &last);
	return (last.end > function->address ? MIN(last.end, function->limit) : function->limit) -
	       function->address;
}

/* A list has pairs of a change in the value, with its sign in the lowest bit, and a length. */
bool go_run_at(const struct go_table *table, const struct go_function *function, uint32_t list,
	       uint64_t address, struct go_run *run)
{
	struct byte_cursor pairs = byte_cursor_at(&table->runs, list);

	*run = (struct go_run){function->address, -1};
	for (unsigned i = 0; list && i < MAX_RUNS && run->end <= address; i++) {
		uint32_t change = byte_cursor_leb128(&pairs, false);
		uint32_t length = byte_cursor_leb128(&pairs, false);

		if ((change == 0 && i > 0) || length == 0)
			break;
		run->value = (uint32_t)run->value + (-(change & 1) ^ change >> 1);
		run->end += (uint64_t)length * table->quantum;
	}
	return run->end > address;
}

bool go_inlined_call_at(const struct go_table *table, const struct go_function *function,
			uint64_t address, struct go_inlined_call *call)
{
	/* Both layouts count in 4-byte words. */
	static const struct layout {
		unsigned size, name, site, start_line;
	} older = {5, 3, 4, 5}, newer = {4, 1, 2, 3};
	const struct layout *layout = table->has_start_lines ? &newer : &older;
	struct go_run run;

	if (!table->inline_base || function->inline_offset == NO_OFFSET ||
	    !go_run_at(table, function, function->inlined_calls, address, &run) || run.value < 0)
		return false;

	struct byte_cursor record = bytes_at(table->binary,
					     table->inline_base + function->inline_offset +
						     (uint64_t)run.value * layout->size * 4,
					     layout->size * 4);

	*call = (struct go_inlined_call){
		.name = go_text(&table->names, number_at(&record, layout->name)),
		.start_line = number_at(&record, layout->start_line),
		.site = function->address + number_at(&record, layout->site),
	};
	return record.size > 0 && call->name && call->site < function->limit;
}
