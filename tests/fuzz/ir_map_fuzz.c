/* A file of an IR map. Its main() is then given counts, which must not lose its entries. */
#include "formats/ctxprof/ir_fit.h"
#include "fuzz.h"

#define ENTRIES 1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	owned(ir_map) map = ir_map_of_text(text, NULL);
	const struct ir_function *function = map ? ir_map_find(map, "main", "") : NULL;

	if (!function)
		return 0;

	owned(body) body = body_new(function);

	for (guint i = 0; i < 2 * function->places->len; i++)
		body->places[i] = (struct place_tally){i % 7, i % 7 * i, i, i % 3, i % 2};
	body_collect_evidence(body);

	g_autofree uint64_t *blocks = body_fit(body, ENTRIES, true);

	g_assert(blocks[0] >= ENTRIES);
	return 0;
}
