/*
 * code_graphs FILE: a line for each function, then one for each of its instructions and edges.
 * The fields are separated by tabs, and addresses are in hex.
 */
#include <inttypes.h>
#include <stdio.h>

#include "binary/cfg.h"

static void print_function(struct binary *binary, const struct function *function)
{
	static const char *const transfers[] = {"none", "conditional",	 "jump",   "indirect jump",
						"call", "indirect call", "return", "trap"};
	owned(cfg) cfg = cfg_build(binary, function);

	printf("function\t%" PRIx64 "\t%" PRIx64 "\t%s\t%s\n", function->address, function->size,
	       function->name, cfg->unproven ?: "");
	array_for_each(const struct instruction, instruction, cfg->instructions) {
		g_autofree char *text = instruction_text(binary, instruction->address);

		printf("instruction\t%" PRIx64 "\t%" PRIx64 "\t%s\t%s\n", instruction->address,
		       instruction->target, transfers[instruction->transfer], text);
	}
	array_for_each(const struct edge, edge, cfg->edges)
		printf("edge\t%" PRIx64 "\t%" PRIx64 "\n", edge->from, edge->to);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	owned(binary) binary = binary_open(argv[argc - 1], &error);

	if (!binary) {
		fprintf(stderr, "%s\n", error->message);
		return 1;
	}
	array_for_each(const struct function, function, binary_functions(binary))
		print_function(binary, function);
	return 0;
}
