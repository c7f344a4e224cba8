#include "binary/dwarf/go_sources.h"

static struct source_frame place_of(const struct go_table *table,
				    const struct go_function *function, uint64_t address)
{
	struct source_frame frame = {.file = ""};
	struct go_run file, line;

	if (go_run_at(table, function, function->lines, address, &line))
		frame.line = MAX(line.value, 0);
	if (go_run_at(table, function, function->files, address, &file) && file.value >= 0) {
		struct byte_cursor offset = byte_cursor_at(
			&table->unit_files, 4 * ((uint64_t)function->first_file + file.value));

		if (byte_cursor_left(&offset))
			frame.file =
				go_text(&table->file_names, byte_cursor_take(&offset, 4)) ?: "";
	}
	return frame;
}

size_t go_frames(const struct go_table *table, uint64_t address, struct source_frame *frames)
{
	struct source_frame *end = frames + MAX_SCOPE_DEPTH, *frame = end;
	struct go_function function;
	struct go_inlined_call call;

	if (!go_function_at(table, address, &function))
		return 0;
	for (; frame > frames + 1 && go_inlined_call_at(table, &function, address, &call);
	     address = call.site) {
		*--frame = place_of(table, &function, address);
		frame->function = call.name;
		frame->function_line = call.start_line;
	}
	*--frame = place_of(table, &function, address);
	frame->function = function.name;
	frame->function_line = function.start_line;
	memmove(frames, frame, (end - frame) * sizeof(*frame));
	return end - frame;
}
