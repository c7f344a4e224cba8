/* source_frames FILE: each function's name and size, then the source of each of its instructions.
 */
#include <inttypes.h>
#include <stdio.h>

#include "binary/dwarf/debug_info.h"
#include "binary/instruction.h"

static void print_sources(struct binary *binary, struct debug_info *info,
			  const struct function *function)
{
	g_autoptr(GArray) code = array_new(struct instruction);
	const struct source_frame *frames;

	instructions_decode(binary, function, code);
	array_for_each(const struct instruction, instruction, code) {
		size_t depth = debug_info_frames(info, instruction->address, &frames);

		printf("\t%" PRIx64, instruction->address);
		for (const struct source_frame *frame = frames; frame < frames + depth; frame++)
			printf("\t%s|%s|%u|%u|%u|%u", frame->function, frame->file, frame->line,
			       frame->column, frame->discriminator, frame->function_line);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	owned(binary) binary = binary_open(argv[argc - 1], &error);
	owned(debug_info) info = binary ? debug_info_open(binary, &error) : NULL;

	if (binary) {
		array_for_each(const struct function, function, binary_functions(binary)) {
			printf("%s\t%" PRIu64 "\n", function->name, function->size);
			if (info)
				print_sources(binary, info, function);
		}
	}

	const char *fault = info ? debug_info_fault(info) : error->message;
	if (fault)
		fprintf(stderr, "%s\n", fault);
	return fault != NULL;
}
