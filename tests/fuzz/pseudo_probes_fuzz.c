/* clang's tables of pseudo probes. */
#include "formats/samples/pseudo_probes.h"
#include "fuzz.h"

static void check_scope(const struct probe_scope *scope, unsigned depth)
{
	g_assert(depth <= MAX_PROBE_DEPTH);
	g_assert(!scope->source || strlen(scope->source->name) > 0);
	pointers_for_each(const struct probe_scope, inlined, scope->inlined)
		check_scope(inlined, depth + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	owned(binary) binary = binary_of_bytes(data, size);
	owned(pseudo_probes) probes = binary ? pseudo_probes_read(binary, NULL, NULL) : NULL;

	if (!probes)
		return 0;
	pointers_for_each(const struct probe_scope, scope, probes->scopes) {
		g_assert(binary_function_at(binary, scope->function->address) == scope->function);
		check_scope(scope, 0);
	}
	return 0;
}
