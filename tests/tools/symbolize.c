/* symbolize BINARY: the frames of each hexadecimal address on standard input, a line each. */
#include <inttypes.h>
#include <stdio.h>

#include "binary/dwarf/debug_info.h"

static void print_frames(struct debug_info *info, uint64_t address)
{
	const struct source_frame *frames;
	size_t count = debug_info_frames(info, address, &frames);

	for (const struct source_frame *frame = frames; frame < frames + count; frame++)
		printf("%s,%s,%u,%u,%u,%u ", frame->function, frame->file, frame->line,
		       frame->column, frame->discriminator, frame->function_line);
	putchar('\n');
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	owned(binary) binary = binary_open(argc == 2 ? argv[1] : "", &error);
	owned(debug_info) info = binary ? debug_info_open(binary, &error) : NULL;
	uint64_t address;

	while (info && scanf("%" SCNx64, &address) == 1)
		print_frames(info, address);

	const char *fault = info ? debug_info_fault(info) : error->message;

	if (fault)
		fprintf(stderr, "%s\n", fault);
	return fault != NULL;
}
