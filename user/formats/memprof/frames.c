#include "formats/memprof/frames.h"

#include "base/text.h"
#include "formats/llvm_names.h"

#define LINE_OFFSET_MASK 0xffff

struct memprof_frames *memprof_frames_new(struct symbolizer *symbolizer,
					  struct memprof_writer *writer)
{
	struct memprof_frames *frames = g_new0(struct memprof_frames, 1);

	frames->symbolizer = symbolizer;
	frames->writer = writer;
	frames->chains = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	frames->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return frames;
}

void memprof_frames_free(struct memprof_frames *frames)
{
	g_hash_table_unref(frames->chains);
	g_hash_table_unref(frames->names);
	g_free(frames);
}

/* GCC's debug info says C4 and D4 for the constructor and destructor that clang calls C2 and D2. */
static void rename_structors(char *symbol)
{
	g_autofree char *meaning = text_demangle(symbol);

	for (char *at = symbol; (at = strpbrk(at, "CD")); at++) {
		if (at[1] != '4')
			continue;
		at[1] = '2';

		g_autofree char *changed = text_demangle(symbol);
		if (strcmp(changed, meaning) != 0)
			at[1] = '4';
	}
}

static uint64_t function_guid(struct memprof_frames *frames, const char *symbol, bool is_gcc)
{
	g_autofree char *name = g_strndup(symbol, llvm_unsplit_name_length(symbol));

	if (is_gcc)
		rename_structors(name);

	uint64_t guid = llvm_guid(name);

	if (!g_hash_table_contains(frames->names, GSIZE_TO_POINTER(guid))) {
		g_autofree char *demangled = text_demangle(name);

		g_hash_table_insert(frames->names, GSIZE_TO_POINTER(guid),
				    text_printable(demangled));
	}
	return guid;
}

static void append_chain(struct memprof_frames *frames, location_t at, GArray *stack)
{
	struct debug_info *info =
		symbolizer_code(frames->symbolizer, location_module(at))->debug_info;
	const char *producer = info ? debug_info_producer(info, location_address(at)) : "";
	bool is_gcc = g_str_has_prefix(producer, "GNU");
	const struct source_frame *chain;
	size_t count = symbolizer_frames(frames->symbolizer, at, &chain);

	if (count > 0 && chain[0].function_line == 0) {
		frames->saw_line_tables_only = true;
		return;
	}
	frames->saw_gcc_cpp |= g_str_has_prefix(producer, "GNU C++");
	while (count--) {
		/* GCC's columns differ from clang's. clang ignores columns if they are all 0. */
		const struct memprof_frame frame = {
			.function = function_guid(frames, chain[count].function, is_gcc),
			.line_offset =
				(chain[count].line - chain[count].function_line) & LINE_OFFSET_MASK,
			.column = is_gcc ? 0 : chain[count].column,
			.is_inline = count > 0,
		};
		uint32_t number = memprof_writer_add_frame(frames->writer, &frame);

		g_array_append_val(stack, number);
	}
}

void memprof_frames_append(struct memprof_frames *frames, location_t at, GArray *stack)
{
	GArray *chain = g_hash_table_lookup(frames->chains, GSIZE_TO_POINTER(at));

	if (!chain) {
		chain = array_new(uint32_t);
		append_chain(frames, at, chain);
		g_hash_table_insert(frames->chains, GSIZE_TO_POINTER(at), chain);
	}
	g_array_append_vals(stack, chain->data, chain->len);
}
