/* What BOLT reads in place of perf's samples: branches and straight runs, keyed by addresses. */
#include <inttypes.h>

#include "formats/bolt/bolt.h"

static void append_run(GString *out, uint64_t first, uint64_t last, uint64_t count)
{
	g_string_append_printf(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", first, last, count);
}

static void append_branch(const struct bolt_branch *branch, GString *out)
{
	if (!branch->is_taken)
		append_run(out, branch->from, branch->to, branch->count);
	else
		g_string_append_printf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
				       branch->from, branch->to_function ? branch->to : 0,
				       branch->count, branch->mispredicted);
}

/*
 * BOLT may see several blocks where we see one, as in code that it has laid out itself. A run
 * through the block credits the edges between them.
 */
static void append_blocks(const struct function_flow *counts, GString *out)
{
	for (uint32_t i = 0; i < counts->cfg->blocks->len; i++) {
		const struct block *block = cfg_block(counts->cfg, i);
		uint32_t last = block->first_instruction + block->instruction_count - 1;

		if (last > block->first_instruction && flow_block_ends_in_two_jumps(counts->cfg, i))
			last--;

		uint64_t count = MIN(counts->block_counts[i], counts->instruction_counts[last]);
		if (count && last > block->first_instruction)
			append_run(out, block->address, cfg_instruction(counts->cfg, last)->address,
				   bolt_count(count));
	}
}

void bolt_write_pre_aggregated(struct flow *flow, bool infers, GString *out)
{
	bolt_visit(flow, infers, &(struct bolt_visitor){append_branch, append_blocks}, out);
}

static bool write_pre_aggregated(const struct export_job *job, GString *out, GError **error)
{
	const struct bolt_settings *settings = job->settings;

	if (!flow_require_blocks(job->flow, error))
		return false;
	bolt_write_pre_aggregated(job->flow, !settings->skips_inference, out);
	return bolt_require_content(job->flow, out, error);
}

const struct format bolt_pa_format = {
	.name = "bolt-pa",
	.summary = "Pre-aggregated branches, for llvm-bolt -pa -p",
	.flags = bolt_format_flags,
	.settings_size = sizeof(struct bolt_settings),
	.needs_binary = true,
	.write = write_pre_aggregated,
};
