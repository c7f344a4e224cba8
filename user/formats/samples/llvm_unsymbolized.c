/* Ranges and calls by address, for llvm-profgen --unsymbolized-profile --use-offset=0. */
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/samples/checks.h"

struct listing {
	GString *ranges;
	size_t range_count;
	struct table calls; /* Of struct call_row. */
};

/*
 * The row with site 0 first holds all entries of the target. write_calls() reduces it to the
 * entries that no other row accounts for.
 */
struct call_row {
	uint64_t target, site;
	uint64_t count;
};

static void list_ranges(struct listing *listing, const struct function_flow *counts)
{
	const struct instruction *instructions = (void *)counts->cfg->instructions->data;
	guint size = counts->cfg->instructions->len;

	for (guint first = 0, last; first < size; first = last + 1) {
		uint64_t count = counts->instruction_counts[first];

		/* llvm-profgen drops a range that runs on past a jump or a return. */
		for (last = first; last + 1 < size; last++)
			if (instructions[last].transfer != TRANSFER_NONE ||
			    counts->instruction_counts[last + 1] != count)
				break;
		if (count == 0)
			continue;
		g_string_append_printf(listing->ranges, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n",
				       instructions[first].address, instructions[last].address,
				       count);
		listing->range_count++;
	}
}

static void list_calls(struct listing *listing, const struct function_flow *counts)
{
	table_add(&listing->calls,
		  &(struct call_row){counts->function->address, 0, counts->entries});
	array_for_each(struct flow_call, call, counts->calls) {
		const struct function *callee = call->callee;

		if (callee && callee->address == location_address(call->target) &&
		    !callee->is_plt_stub && !callee->is_cold_part)
			table_add(&listing->calls,
				  &(struct call_row){callee->address, call->site, call->count});
	}
}

/* llvm-profgen takes the sum of the calls to a function for its entry count. */
static void write_calls(GString *out, struct table *calls)
{
	struct call_row *other_callers = NULL;
	size_t count = 0;

	table_sort(calls);
	table_for_each(struct call_row, row, calls) {
		if (row->site == 0)
			other_callers = row;
		else if (other_callers && other_callers->target == row->target)
			other_callers->count =
				saturating_subtract(other_callers->count, row->count);
	}
	table_for_each(struct call_row, row, calls)
		count += row->count > 0;
	g_string_append_printf(out, "%zu\n", count);
	table_for_each(struct call_row, row, calls)
		if (row->count)
			g_string_append_printf(out, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
					       row->site, row->target, row->count);
}

static bool write_llvm_unsymbolized(const struct export_job *job, GString *out, GError **error)
{
	if (!flow_require_blocks(job->flow, error) ||
	    !sample_require_fit_for_profgen(job->flow, error))
		return false;

	g_autoptr(GString) ranges = g_string_new(NULL);
	struct listing listing = {.ranges = ranges};
	GPtrArray *functions = flow_functions(job->flow);

	table_init(&listing.calls, sizeof(struct call_row), 2);
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		if (flow_source_of(job->flow, function) < FLOW_SAMPLED || function->is_plt_stub)
			continue;

		owned(function_flow) counts = function_flow_new(job->flow, function);

		list_ranges(&listing, counts);
		list_calls(&listing, counts);
	}
	g_string_append_printf(out, "%zu\n%s", listing.range_count, ranges->str);
	write_calls(out, &listing.calls);
	table_done(&listing.calls);
	return true;
}

static void explain_use(const struct export_job *job, const char *path)
{
	g_autofree char *binary = text_shell_word(binary_path(flow_binary(job->flow)));
	g_autofree char *raw = text_shell_word(path);

	log_info("run llvm-profgen --binary=%s --unsymbolized-profile=%s --use-offset=0 "
		 "--output=%s.prof",
		 binary, raw, raw);
	log_info("then build again as before, with -fprofile-sample-use=%s.prof", raw);
}

const struct format llvm_unsymbolized_format = {
	.name = "llvm-unsymbolized",
	.summary = "Counts by address, for llvm-profgen --use-offset=0",
	.needs_binary = true,
	.write = write_llvm_unsymbolized,
	.explain_use = explain_use,
};
