#include "collect/plan/callers.h"

struct callers {
	const struct plan_results *results;
	GHashTable *calls_by_function; /* To a GArray of its calls, as struct instruction. */
};

struct callers *callers_new(const struct plan_results *results)
{
	struct callers *callers = g_new(struct callers, 1);

	*callers = (struct callers){
		results, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
	return callers;
}

void callers_free(struct callers *callers)
{
	g_hash_table_unref(callers->calls_by_function);
	g_free(callers);
}

/* Code cannot be decoded backwards, so this starts from the top of the function. */
static GArray *calls_of(struct callers *callers, struct binary *binary,
			const struct function *function)
{
	GArray *calls = g_hash_table_lookup(callers->calls_by_function, function);

	if (calls)
		return calls;

	g_autoptr(GArray) instructions = array_new(struct instruction);
	calls = array_new(struct instruction);
	instructions_decode(binary, function, instructions);
	array_for_each(const struct instruction, instruction, instructions) {
		if (instruction_is_call(instruction))
			g_array_append_vals(calls, instruction, 1);
	}
	g_hash_table_insert(callers->calls_by_function, (void *)function, calls);
	return calls;
}

const struct instruction *callers_find(struct callers *callers, location_t return_address)
{
	const struct plan_results *results = callers->results;
	struct binary *binary = results->binary_of(location_module(return_address), results->data);
	uint64_t address = location_address(return_address);
	const struct function *function = binary ? binary_function_at(binary, address - 1) : NULL;

	if (!function)
		return NULL;

	GArray *calls = calls_of(callers, binary, function);
	size_t rank = array_rank(calls, address - 1);
	const struct instruction *call =
		rank ? &g_array_index(calls, struct instruction, rank - 1) : NULL;
	return call && call->address + call->length == address ? call : NULL;
}
